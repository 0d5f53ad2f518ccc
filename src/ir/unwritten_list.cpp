#include "ir/unwritten_list.h"

#include "base/error.h"
#include "ir/graph.h"

namespace ferry {

void UnwrittenList::fields(Fields& field) {
  field("length", length);
  field("element", element);
}

void UnwrittenList::refuse() {
  unsupported("a tensor list is read before anything says what shape its elements have; ", option("inputShapes"),
              " may settle that");
}

bool isUnwritten(const Value* list) { return list->producedBy<UnwrittenList>() != nullptr; }

}  // namespace ferry
