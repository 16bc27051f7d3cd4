// SLEIGH, reading from Rust, with the calls that our analysis has resolved.
#pragma once

#include "host.hh"
#include "sleigh.hh"

namespace regate {

struct Memory : LoadImage {
  Memory() : LoadImage("") {}
  string getArchType() const override { return ""; }
  void adjustVma(long) override {}

  void loadFill(uint1 *bytes, int4 length, const Address &address) override {
    if (kindOf(address.getSpace()) != MEMORY || !host->read(host->self, address.getOffset(), bytes, length))
      throw DataUnavailError("The code leads to memory that is not mapped");
  }
};

// A call that switches to Thumb would otherwise switch all code above its target too.
struct FixedModeContext : ContextInternal {
  void getRegionToChangePoint(vector<uintm *> &, const Address &, int4, uintm) override {}
};

struct KnownCall {
  uint64_t target;
  bool tail;
  // Whether an indirect call can lead nowhere else.
  bool certain;
};

// Turns an instruction's transfer into a direct call. Unlike Ghidra's overrides, it handles conditional ones.
struct CallRewriter : PcodeEmit {
  PcodeEmit &out;
  const Translate &language;
  KnownCall call;

  CallRewriter(PcodeEmit &out, const Translate &language, KnownCall call) : out(out), language(language), call(call) {}

  void dump(const Address &at, OpCode code, VarnodeData *output, VarnodeData *inputs, int4 count) override {
    bool jumps = code == CPUI_BRANCH || code == CPUI_CBRANCH;
    bool leaves = code == CPUI_BRANCHIND || (jumps && kindOf(inputs->space) == MEMORY && inputs->offset == call.target);
    if (code != CPUI_CALL && code != CPUI_CALLIND && !(call.tail && leaves))
      return out.dump(at, code, output, inputs, count);
    AddrSpace *constants = language.getConstantSpace();
    if (code == CPUI_CBRANCH) {
      VarnodeData untaken{language.getUniqueSpace(), language.getUniqueStart(Translate::RUNTIME_BOOLEAN_INVERT), 1};
      VarnodeData skip[] = {{constants, 3, 4}, untaken};
      out.dump(at, CPUI_BOOL_NEGATE, &untaken, inputs + 1, 1);
      out.dump(at, CPUI_CBRANCH, nullptr, skip, 2);
    }
    VarnodeData target{at.getSpace(), call.target, 1}, nothing{constants, 0, 1};
    bool computed = !call.certain && (code == CPUI_CALLIND || code == CPUI_BRANCHIND);
    out.dump(at, computed ? CPUI_CALLIND : CPUI_CALL, nullptr, computed ? inputs : &target, 1);
    if (call.tail) out.dump(at, CPUI_RETURN, nullptr, &nothing, 1);
  }
};

// Temporaries above SLEIGH's and below the decompiler's.
inline VarnodeData spare(const Translate &language, uint4 slot, uint4 size) {
  return {language.getUniqueSpace(), language.getUniqueStart(Translate::ANALYSIS) - (slot + 1) * 0x100, size};
}

// A made-up instruction at a table's address, which stands for all the jumps through that table.
struct Dispatch {
  uint64_t table, shift, copy, count, otherwise;
  VarnodeData index;

  VarnodeData constant(const Address &at, uint64_t value) const {
    return {at.getSpace()->getManager()->getConstantSpace(), value, index.size};
  }

  void noteIndex(PcodeEmit &out, const Address &at, VarnodeData entry) const {
    VarnodeData result = index, subtraction[] = {entry, constant(at, table)}, division[] = {index, constant(at, shift)};
    out.dump(at, CPUI_INT_SUB, &result, subtraction, 2);
    out.dump(at, CPUI_INT_RIGHT, &result, division, 2);
  }

  void jump(PcodeEmit &out, const Address &at, const Translate &language) const {
    VarnodeData slot = spare(language, 0, index.size), beyond = spare(language, 1, 1);
    if (otherwise) {
      VarnodeData check[] = {constant(at, count - 1), index}, branch[] = {{at.getSpace(), otherwise, 1}, beyond};
      out.dump(at, CPUI_INT_LESS, &beyond, check, 2);
      out.dump(at, CPUI_CBRANCH, nullptr, branch, 2);
    }
    VarnodeData product[] = {index, constant(at, index.size)}, sum[] = {slot, constant(at, copy)};
    VarnodeData load[] = {{language.getConstantSpace(), uintb(uintp(at.getSpace())), sizeof(uintp)}, slot};
    out.dump(at, CPUI_INT_MULT, &slot, product, 2);
    out.dump(at, CPUI_INT_ADD, &slot, sum, 2);
    out.dump(at, CPUI_LOAD, &slot, load, 2);
    out.dump(at, CPUI_BRANCHIND, nullptr, &slot, 1);
  }
};

struct Hint {
  // Its indirect jump is a return.
  bool returns = false;
  // It pushes this register only to align the stack.
  VarnodeData padding{nullptr, 0, 0};
  // It reads an entry of this table, or jumps to the one that was read.
  const Dispatch *loads = nullptr, *jumps = nullptr;
  // It is a call that leaves these registers alone.
  vector<VarnodeData> kept;
};

struct HintRewriter : PcodeEmit {
  PcodeEmit &out;
  const Hint &hint;

  HintRewriter(PcodeEmit &out, const Hint &hint) : out(out), hint(hint) {}

  void dump(const Address &at, OpCode code, VarnodeData *output, VarnodeData *inputs, int4 count) override {
    if (code == CPUI_STORE && inputs[2] == hint.padding) return;
    if (code == CPUI_LOAD && hint.loads && inputs[1].size == hint.loads->index.size)
      hint.loads->noteIndex(out, at, inputs[1]);
    if (code == CPUI_BRANCHIND && hint.jumps) {
      VarnodeData table{at.getSpace(), hint.jumps->table, 1};
      return out.dump(at, CPUI_BRANCH, nullptr, &table, 1);
    }
    out.dump(at, hint.returns && code == CPUI_BRANCHIND ? CPUI_RETURN : code, output, inputs, count);
  }
};

// Puts registers aside just before a call, and back after it.
struct KeepRewriter : PcodeEmit {
  PcodeEmit &out;
  const Translate &language;
  vector<VarnodeData> kept;

  KeepRewriter(PcodeEmit &out, const Translate &language, vector<VarnodeData> kept)
      : out(out), language(language), kept(std::move(kept)) {}

  void dump(const Address &at, OpCode code, VarnodeData *output, VarnodeData *inputs, int4 count) override {
    vector<VarnodeData> copies;
    for (size_t index = 0; code == CPUI_CALL && index < kept.size(); ++index) {
      copies.push_back(spare(language, index + 2, kept[index].size));
      out.dump(at, CPUI_COPY, &copies.back(), &kept[index], 1);
    }
    out.dump(at, code, output, inputs, count);
    for (size_t index = 0; index < copies.size(); ++index) out.dump(at, CPUI_COPY, &kept[index], &copies[index], 1);
  }
};

struct Lifter : Sleigh {
  map<uint64_t, KnownCall> calls;
  map<uint64_t, Hint> hints;
  map<uint64_t, Dispatch> dispatches;
  // Instructions that stand for nothing but a call, and its target.
  map<uint64_t, uint64_t> traps;

  Lifter(LoadImage *memory, ContextDatabase *context, const string &compiled) : Sleigh(memory, context) {
    istringstream stream(compiled);
    sla::FormatDecode decoder(this);
    decoder.ingestStream(stream);
    decode(decoder);
  }

  int4 oneInstruction(PcodeEmit &out, const Address &at) const override {
    auto trap = traps.find(at.getOffset());
    if (trap != traps.end()) {
      VarnodeData target{at.getSpace(), trap->second, 1};
      out.dump(at, CPUI_CALL, nullptr, &target, 1);
      return instructionLength(at);
    }
    auto dispatch = dispatches.find(at.getOffset());
    if (dispatch != dispatches.end()) {
      dispatch->second.jump(out, at, *this);
      return 1;
    }
    static const Hint none;
    auto found = hints.find(at.getOffset());
    const Hint &hint = found == hints.end() ? none : found->second;
    KeepRewriter keeper(out, *this, hint.kept);
    auto call = calls.find(at.getOffset());
    if (call != calls.end()) {
      CallRewriter rewriter(keeper, *this, call->second);
      return Sleigh::oneInstruction(rewriter, at);
    }
    HintRewriter rewriter(keeper, hint);
    return Sleigh::oneInstruction(rewriter, at);
  }
};

struct RawReporter : PcodeEmit {
  void dump(const Address &, OpCode code, VarnodeData *output, VarnodeData *inputs, int4 count) override {
    vector<uint64_t> numbers{uint64_t(code), output != nullptr};
    if (output) numbers.insert(numbers.end(), {kindOf(output->space), output->offset, output->size});
    for (int4 index = 0; index < count; ++index) {
      const VarnodeData &input = inputs[index];
      if (index == 0 && (code == CPUI_LOAD || code == CPUI_STORE))
        numbers.insert(numbers.end(), {kindOf(input.getSpaceFromConst()), 0, 0});
      else
        numbers.insert(numbers.end(), {kindOf(input.space), input.offset, input.size});
    }
    host->report(RAW_OP, numbers);
  }
};

}  // namespace regate
