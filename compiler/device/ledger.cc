#include "compiler/device/ledger.h"

#include <set>
#include <string>
#include <utility>

namespace polyloom {

const Recipe* Ledger::Find(const Decision& decision) const {
  const auto found = recipes_.find(Key(decision));
  return found == recipes_.end() ? nullptr : &found->second;
}

std::string Ledger::Choice(const Decision& decision) const {
  const Recipe* recipe = Find(decision);
  return recipe != nullptr ? recipe->choice : "";
}

Recipe& Ledger::Edit(const Decision& decision) {
  const auto [entry, is_new] = recipes_.try_emplace(Key(decision));
  edited_.insert(entry->first);
  if (is_new) added_.insert(entry->first);
  return entry->second;
}

absl::Status Ledger::Store() {
  const std::set<RecipeKey> edited = std::exchange(edited_, {});
  const std::set<RecipeKey> added = std::exchange(added_, {});
  if (edited.empty()) return absl::OkStatus();
  return UpdateRecipes(path_, [&](Recipes& stored) {
    for (const RecipeKey& key : edited) {
      Recipe& ours = recipes_.at(key);
      if (const auto theirs = stored.find(key); theirs != stored.end()) {
        if (added.contains(key)) ours.choice = theirs->second.choice;
        ours.tried.merge(theirs->second.tried);
        ours.checked.merge(theirs->second.checked);
      }
      stored[key] = ours;
    }
  });
}

}  // namespace polyloom
