#include "model/spec_diff.h"

#include <google/protobuf/util/message_differencer.h>

#include "model/spec_edit.h"

namespace poold::model {

std::vector<std::string> differences(const Spec& first, const Revision* revision,
                                     const Spec& second) {
  v1::TaskSpec a;
  v1::TaskSpec b;
  first.unpack(a);
  second.unpack(b);
  if (revision != nullptr) undo_edits(revision->spec_before_edits, a);
  // The umask comes from the submitter's shell, and older clients send none.
  for (v1::TaskSpec* spec : {&a, &b}) {
    if (spec->has_command()) spec->mutable_command()->clear_umask();
  }
  std::vector<std::string> names;
  google::protobuf::util::MessageDifferencer differencer;
  const auto compare = [&](const google::protobuf::Message& x, const google::protobuf::Message& y) {
    for (int i = 0; i < x.GetDescriptor()->field_count(); ++i) {
      const auto* field = x.GetDescriptor()->field(i);
      if (field->real_containing_oneof() != nullptr) continue;
      if (!differencer.CompareWithFields(x, y, {field}, {field})) names.push_back(field->name());
    }
  };
  compare(a, b);
  if (a.work_case() != b.work_case()) {
    names.emplace_back("being a command or a call");
  } else {
    a.has_call() ? compare(a.call(), b.call()) : compare(a.command(), b.command());
  }
  return names;
}

}  // namespace poold::model
