#pragma once

#include "poolctl/batch/items.h"
#include "poolctl/batch/placeholders.h"
#include "poold/v1/task.pb.h"

// From a batch's items to its tasks. Functions throw std::invalid_argument.
namespace poold::ctl {

// Makes each item a payload, a shell command or arguments, and puts it wherever the options have a
// placeholder: {} for a line, and {NAME} for a parameter of a sweep.
class ItemTemplate {
 public:
  // `names` are those of the parameters; there are none unless it is a sweep.
  ItemTemplate(v1::TaskSpec spec, std::vector<std::string> names);

  v1::TaskSpec spec_for(const BatchItem& item) const;
  // For a command that has the batch's options but no item. Variables that name a parameter are
  // left out, and `cwd` takes the place of a directory that does.
  v1::TaskSpec without_parameters(const v1::TaskSpec& given, const std::string& cwd) const;

 private:
  bool is_sweep() const { return !names_.empty(); }
  void prepare_command();
  bool has_placeholder(const std::string& word) const;
  void check_script(const std::string& script) const;
  std::string filled(const std::string& word, const BatchItem& item) const;
  std::optional<std::size_t> parameter_for(const Braces& braces) const;

  v1::TaskSpec spec_;
  const std::vector<std::string> names_;
  std::optional<int> script_;  // The argument that a shell reads as code.
  bool appends_item_ = false;
  bool name_has_placeholder_ = false;
};

// Whatever the spec has in braces, and so may be the name of a parameter.
std::vector<std::string> names_asked_for(v1::TaskSpec spec);
// An object whose values are strings.
std::string parameters_as_json(std::span<const std::string> names, const BatchItem& item);

}  // namespace poold::ctl
