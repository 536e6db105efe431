#pragma once

#include "poolctl/filter.h"

namespace poold::ctl {

// The tasks that edit and retry select, and the changes for them. Beside ids, the filters --pool,
// --name and --label can only mean changes, and so they do.
class EditOptions {
 public:
  void declare(Syntax& syntax, const std::string& help_for_all);

  // Throws std::invalid_argument.
  template <class Request>
  Request request() {
    if (!selection.ids.empty()) take_changes_from_filter();
    auto made = selection.request<Request>();
    if (edit_.ByteSizeLong() > 0) *made.mutable_edit() = edit_;
    return made;
  }

  Selection selection;

 private:
  void take_changes_from_filter();

  v1::TaskEdit edit_;
};

}  // namespace poold::ctl
