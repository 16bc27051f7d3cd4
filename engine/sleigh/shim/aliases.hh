// Keeps a load before a store that overwrites it. build/hooks.rs has Ghidra call this.
//
// Ghidra prints a load where its value is used, unless it may alias a store on the way. It holds any two constant
// offsets from one pointer to be apart, although one may be zero, or the accesses wider than their distance.
#pragma once

#include "host.hh"

namespace regate {

inline pair<const Varnode *, uintb> baseAndOffset(const Varnode *pointer) {
  uintb offset = 0;
  for (const PcodeOp *op; (op = pointer->getDef()); pointer = op->getIn(0)) {
    bool adds = op->code() == CPUI_INT_ADD || op->code() == CPUI_PTRSUB || op->code() == CPUI_PTRADD;
    if (adds && op->getIn(1)->isConstant())
      offset += op->getIn(1)->getOffset() * (op->code() == CPUI_PTRADD ? op->getIn(2)->getOffset() : 1);
    else if (op->code() != CPUI_COPY)
      break;
  }
  return {pointer, offset};
}

bool overwrites(const PcodeOp *store, const PcodeOp *load) {
  auto written = baseAndOffset(store->getIn(1)), read = baseAndOffset(load->getIn(1));
  uintb mask = calc_mask(load->getIn(1)->getSize());
  return written.first == read.first && (((read.second - written.second) & mask) < uintb(store->getIn(2)->getSize()) ||
                                         ((written.second - read.second) & mask) < uintb(load->getOut()->getSize()));
}

}  // namespace regate
