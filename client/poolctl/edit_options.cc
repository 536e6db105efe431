#include "poolctl/edit_options.h"

#include "poolctl/arguments.h"
#include "poolctl/editable_options.h"

namespace poold::ctl {

void EditOptions::declare(Syntax& syntax, const std::string& help_for_all) {
  selection.declare(syntax, help_for_all);
  syntax.option("--set-pool", "NAME", "Move to this pool; after ids, --pool does too",
                [this](const std::string& name) { edit_.set_pool(required_text(name)); });
  syntax.option("--set-name", "TEXT", "Give this name; after ids, --name does too",
                [this](const std::string& name) { edit_.set_name(utf8(name, "the name")); });
  syntax.option("--set-label", "KEY=VALUE", "Add or replace a label; after ids, --label does too",
                [this](const std::string& text) { add_label(*edit_.mutable_labels(), text); });
  syntax.option("--remove-label", "KEY", "Take a label off",
                [this](const std::string& key) { edit_.add_remove_labels(required_text(key)); });
  declare_editable_options(syntax, edit_);
  syntax.option("--key", "TEXT", "Give this key; an empty one takes the key off",
                [this](const std::string& key) { edit_.set_key(utf8(key, "the key")); });
}

void EditOptions::take_changes_from_filter() {
  v1::TaskFilter& filter = selection.filter;
  if (!filter.pool().empty()) {
    if (edit_.has_pool()) throw std::invalid_argument("give --pool or --set-pool, not both");
    edit_.set_pool(filter.pool());
  }
  if (!filter.name().empty()) {
    if (edit_.has_name()) throw std::invalid_argument("give --name or --set-name, not both");
    edit_.set_name(filter.name());
  }
  edit_.mutable_labels()->insert(filter.labels().begin(), filter.labels().end());
  filter.clear_pool();
  filter.clear_name();
  filter.clear_labels();
}

}  // namespace poold::ctl
