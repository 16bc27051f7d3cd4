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

struct Hint {
  // Its indirect jump is a return.
  bool returns = false;
  // It pushes this register only to align the stack.
  VarnodeData padding{nullptr, 0, 0};
};

struct HintRewriter : PcodeEmit {
  PcodeEmit &out;
  Hint hint;

  HintRewriter(PcodeEmit &out, Hint hint) : out(out), hint(hint) {}

  void dump(const Address &at, OpCode code, VarnodeData *output, VarnodeData *inputs, int4 count) override {
    if (code == CPUI_STORE && inputs[2] == hint.padding) return;
    out.dump(at, hint.returns && code == CPUI_BRANCHIND ? CPUI_RETURN : code, output, inputs, count);
  }
};

struct Lifter : Sleigh {
  map<uint64_t, KnownCall> calls;
  map<uint64_t, Hint> hints;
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
    auto call = calls.find(at.getOffset());
    if (call != calls.end()) {
      CallRewriter rewriter(out, *this, call->second);
      return Sleigh::oneInstruction(rewriter, at);
    }
    auto hint = hints.find(at.getOffset());
    HintRewriter rewriter(out, hint == hints.end() ? Hint() : hint->second);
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
