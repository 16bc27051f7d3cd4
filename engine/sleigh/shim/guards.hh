// Keeps the SSA form of memory small. build/hooks.rs has Ghidra call these functions.
//
// Any call or store may change a global or a stack slot, so Ghidra gives each of those a new definition, a guard, at
// each of them. In a long function, guards outnumber real operations a hundred to one. Only some can be observed:
// those that an access reaches, or that reach one, with no call in between. Leaving out the rest keeps every access
// linked to the same definition. If simplifying uncovers another access, the function starts again with all guards.
#pragma once

#include "host.hh"

namespace regate {

// The code between two calls or block boundaries: a block's index, and how many of its calls come before.
using Stretch = pair<int4, size_t>;

// With fewer, there is too little to save.
const int4 FEWEST_CALLS = 4;

struct LateAccess {
  const AddrSpace *space;
};

static struct Guards {
  set<const AddrSpace *> inFull;
  const Funcdata *function;
  vector<vector<const PcodeOp *>> calls;
  bool everywhere;
  set<Stretch> afterAccess, beforeAccess;

  static bool precedes(const PcodeOp *a, const PcodeOp *b) {
    return a->getSeqNum().getOrder() < b->getSeqNum().getOrder();
  }

  bool areSparse(const Funcdata &function, const AddrSpace *space) const {
    bool isMemory = kindOf(space) == MEMORY || kindOf(space) == STACK;
    return isMemory && function.numCalls() >= FEWEST_CALLS && !inFull.count(space);
  }

  // A call belongs to the stretch that it ends.
  Stretch stretchOf(const PcodeOp *op) const {
    int4 block = op->getParent()->getIndex();
    return {block, lower_bound(calls[block].begin(), calls[block].end(), op, precedes) - calls[block].begin()};
  }

  void spread(set<Stretch> &reached, Stretch start, bool forward) const {
    for (vector<Stretch> pending{start}; !pending.empty();) {
      Stretch here = pending.back();
      pending.pop_back();
      if (!reached.insert(here).second || here.second != (forward ? calls[here.first].size() : 0)) continue;
      const FlowBlock *block = function->getBasicBlocks().getBlock(here.first);
      for (int4 edge = 0; edge < (forward ? block->sizeOut() : block->sizeIn()); ++edge) {
        int4 next = (forward ? block->getOut(edge) : block->getIn(edge))->getIndex();
        pending.emplace_back(next, forward ? 0 : calls[next].size());
      }
    }
  }

  void noteAccess(const PcodeOp *op) {
    Stretch at = stretchOf(op);
    spread(beforeAccess, at, false);
    spread(afterAccess, at, true);
    if (op->isCall()) spread(afterAccess, {at.first, at.second + 1}, true);
  }
} guards;

// The copy that finds a jump table is thrown away, and needs no more than the guards that it has.
inline void startAgain(const Funcdata &function, const AddrSpace *space) {
  if (guards.areSparse(function, space) && !function.isJumptableRecoveryOn()) throw LateAccess{space};
}

void surveyCalls(const Funcdata &function) {
  guards.function = &function;
  guards.calls.assign(function.getBasicBlocks().getSize(), {});
  for (int4 index = 0; index < function.numCalls(); ++index) {
    const PcodeOp *call = function.getCallSpecs(index)->getOp();
    auto &inBlock = guards.calls[call->getParent()->getIndex()];
    inBlock.insert(upper_bound(inBlock.begin(), inBlock.end(), call, Guards::precedes), call);
  }
}

void noteAccesses(const MemRange &range, const vector<Varnode *> &reads, const vector<Varnode *> &writes) {
  if (range.oldAddresses()) startAgain(*guards.function, range.addr.getSpace());
  guards.everywhere = !guards.areSparse(*guards.function, range.addr.getSpace());
  if (guards.everywhere) return;
  guards.afterAccess.clear();
  guards.beforeAccess.clear();
  for (const Varnode *read : reads)
    if (!read->hasNoDescend()) guards.noteAccess(*read->beginDescend());
  for (const Varnode *write : writes) guards.noteAccess(write->getDef());
}

bool needsGuard(const PcodeOp *op) {
  if (guards.everywhere) return true;
  Stretch at = guards.stretchOf(op);
  return guards.afterAccess.count(at) || guards.beforeAccess.count({at.first, at.second + op->isCall()});
}

void noteResolvedStore(Funcdata &function, Varnode *target) {
  if (function.isHeritaged(target)) startAgain(function, target->getSpace());
}

}  // namespace regate
