// The stages that turn the part of a program that `main` reaches into plain data flow, in the order in which they run.
#pragma once

#include <map>

#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

// Inlines calls, and gives If, Case and While their functions as regions.
void expandFunctions(Program& program, const Region& main);

// Each frame of Enter, Merge, Switch, NextIteration and Exit becomes a While. No cycle is left.
void collapseFrames(Program& program, const Region& main);

// Each set of Merges that one predicate decides becomes an If or a Case.
void collapseSwitches(Program& program, const Region& main);

// Gives each step that reads a lookup table the table's keys and values in place of its handle.
void bindTables(Program& program, const Region& main);

// Makes each use of a variable take the value of the write before it, and each write give the new value.
// Gives the last value of each of the model's variables that is written.
std::map<Port, Port> threadVariables(Region& main);

// Once no order needs them, takes inlined calls out of the way, so that their unused results are not translated.
void bypassCalls(Region& region);

// Sets Step::listUse.
void studyLists(const Program& program, const Region& main);

// The step that creates the variable behind a handle or a reference; null if there is none.
Step* variableBehind(Port port);

// Back through steps that only hand a value on. The program must have no cycles.
Port sourceOf(Port port);

}  // namespace ferry::tensorflow
