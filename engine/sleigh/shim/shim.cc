// The C interface to Ghidra's decompiler. It decides nothing: src/lib.rs says what the XML means.

#include "aliases.hh"
#include "guards.hh"
#include "inject_sleigh.hh"
#include "lifter.hh"
#include "output.hh"
#include "symbols.hh"

#include <mutex>

// The decompiler spends much of its time allocating.
extern "C" void *mi_malloc(size_t);
extern "C" void mi_free(void *);
void *operator new(size_t size) {
  if (void *memory = mi_malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { mi_free(memory); }
void operator delete(void *memory, size_t) noexcept { mi_free(memory); }

namespace regate {

const int4 LONGEST_STRING = 16384;

class Engine : public Architecture {
  string compiled;
  Lifter *lifter = nullptr;
  // What the specifications set, to which each function returns.
  vector<uintm> initialContext;
  TrackedSet initialRegisters;
  partmap<Address, uint4> initialProperties;
  uintb usualLowestPointer = 0;

  void printMessage(const string &) const override {}
  void resolveArchitecture() override {}
  void buildSpecFile(DocumentStorage &) override {}
  void buildSymbols(DocumentStorage &) override {}
  void modifySpaces(Translate *) override {}
  void buildLoader(DocumentStorage &) override { loader = new Memory; }
  void buildContext(DocumentStorage &) override { context = new FixedModeContext; }
  void buildTypegrp(DocumentStorage &) override { types = new LazyTypes(this); }
  void buildCommentDB(DocumentStorage &) override { commentdb = new CommentDatabaseInternal; }
  void buildStringManager(DocumentStorage &) override {
    stringManager = new StringManagerUnicode(this, LONGEST_STRING);
  }
  void buildConstantPool(DocumentStorage &) override { cpool = new ConstantPoolInternal; }
  Translate *buildTranslator(DocumentStorage &) override { return lifter = new Lifter(loader, context, compiled); }
  PcodeInjectLibrary *buildPcodeInjectLibrary() override { return new PcodeInjectLibrarySleigh(this); }

  Scope *buildDatabase(DocumentStorage &) override {
    symboltab = new Database(this, true);
    symboltab->attachScope(new LazyScope(this), nullptr);
    return symboltab->getGlobalScope();
  }

  void buildCoreTypes(DocumentStorage &specs) override {
    XmlDecode decoder(this, specs.getTag("coretypes"));
    types->decodeCoreTypes(decoder);
  }

  void analyze(Funcdata &function) {
    for (guards.inFull.clear();; clearAnalysis(&function)) {
      try {
        allacts.getCurrent()->reset(function);
        allacts.getCurrent()->perform(function);
        return;
      } catch (LateAccess &late) {
        guards.inFull.insert(late.space);
      }
    }
  }

  void lookForPointersFrom(uintb lowest) {
    AddrSpace *memory = getDefaultDataSpace();
    setInferPtrBounds(Range(memory, lowest, memory->getPointerUpperBound()));
  }

  void share(const Element *order) {
    // Past the slots for the registers that a call keeps.
    const uint4 firstSlot = 0x100;
    uint64_t table = number(order, "at");
    VarnodeData index = spare(*translate, firstSlot + lifter->dispatches.size(), getDefaultCodeSpace()->getAddrSize());
    const Dispatch &dispatch = lifter->dispatches[table] = {
        table, number(order, "shift"), number(order, "copy"), number(order, "count"), number(order, "default"), index};
    for (const Element *site : order->getChildren())
      lifter->hints[number(site, "load")].loads = lifter->hints[number(site, "jump")].jumps = &dispatch;
  }

  void instruct(Funcdata &function, const Element *order) {
    const string &kind = order->getName();
    if (kind == "call") {
      bool tail = number(order, "tail"), certain = number(order, "certain");
      lifter->calls[number(order, "at")] = {number(order, "to"), tail, certain};
    } else if (kind == "return") {
      lifter->hints[number(order, "at")].returns = true;
    } else if (kind == "trap") {
      lifter->traps[number(order, "at")] = number(order, "to");
    } else if (kind == "padding") {
      lifter->hints[number(order, "at")].padding = translate->getRegister(order->getAttributeValue("register"));
    } else if (kind == "pointers") {
      lookForPointersFrom(number(order, "from"));
    } else if (kind == "keep") {
      VarnodeData kept{getSpaceByName("register"), number(order, "offset"), uint4(number(order, "size"))};
      lifter->hints[number(order, "at")].kept.push_back(kept);
    } else if (kind == "dispatch") {
      share(order);
    } else if (kind == "override") {
      std::unique_ptr<FuncProto> call(new FuncProto);
      call->setInternal(defaultfp, types->getTypeVoid());
      describeCall(this, *call, order);
      function.getOverride().insertProtoOverride(at(number(order, "at")), call.release());
    } else if (kind == "switch") {
      vector<Address> targets;
      for (const Element *target : order->getChildren()) targets.push_back(at(number(target, "at")));
      function.installJumpTable(at(number(order, "at")))->setOverride(targets, Address(), 0, 0);
    } else if (kind == "result") {
      FuncProto &own = function.getFuncProto();
      vector<ParameterPieces> places;
      defaultfp->assignParameterStorage({defaultfp, "", typeIn(this, order), {}, {}, -1}, places, false);
      own.setOutput(places.front());
      own.setOutputLock(true);
      own.setModelLock(false);
    } else if (kind == "local") {
      Scope *scope = function.getScopeLocal();
      Address slot(getStackSpace(), getStackSpace()->wrapOffset(number(order, "offset")));
      Datatype *type = typeIn(this, order);
      if (scope->findOverlap(slot, type->getSize())) return;
      string name = scope->makeNameUnique(order->getAttributeValue("name"));
      Symbol *local = scope->addSymbol(name, type, slot, Address())->getSymbol();
      scope->setAttribute(local, Varnode::typelock | Varnode::namelock);
    }
  }

  void retype(Funcdata &function, const Element *order) {
    const string &name = order->getAttributeValue("name");
    vector<Symbol *> found;
    function.getScopeLocal()->findByName(name, found);
    for (Symbol *variable : found) {
      try {
        variable->getScope()->retypeSymbol(variable, typeIn(this, order));
        if (variable->getCategory() == Symbol::function_parameter) function.getFuncProto().setInputLock(true);
        variable->getScope()->setAttribute(variable, Varnode::typelock | Varnode::namelock);
      } catch (RecovError &) {
        host->report(REFUSED, {}, name);
      }
    }
  }

  // Kept between a decompilation and its revision.
  Funcdata *current = nullptr;

  void show() {
    reportVariables(*current, true);
    reportOperations(*current);
    print->docFunction(current);
  }

public:
  Address at(uint64_t offset) { return Address(getDefaultCodeSpace(), offset); }

  void open(string sla, const char *xml) {
    compiled = std::move(sla);
    printlist.push_back(print = new Printer(this));
    auto document = parse(xml);
    DocumentStorage specs;
    for (const Element *spec : document->getRoot()->getChildren()) specs.registerTag(spec);
    init(specs);
    readonlypropagate = true;
    usualLowestPointer = getDefaultDataSpace()->getPointerLowerBound();
    const uintm *words = context->getContext(at(0));
    initialContext.assign(words, words + context->getContextSize());
    initialRegisters = context->getTrackedSet(at(0));
    initialProperties = symboltab->getProperties();

    map<VarnodeData, string> registers;
    translate->getAllRegisters(registers);
    for (auto &named : registers)
      if (kindOf(named.first.space) == REGISTERS)
        host->report(REGISTER, {named.first.offset, named.first.size}, named.second);
    vector<string> operations;
    translate->getUserOpNames(operations);
    for (auto &name : operations) host->report(USER_OP, {}, name);
  }

  void reset(const Element *settings) {
    current = nullptr;
    Scope *globals = symboltab->getGlobalScope();
    globals->clear();
    symboltab->deleteSubScopes(globals);
    symboltab->setProperties(initialProperties);
    types->clearNoncore();
    commentdb->clear();
    stringManager->clear();

    DocumentStorage none;
    delete context;
    buildContext(none);
    lifter->calls.clear();
    lifter->hints.clear();
    lifter->traps.clear();
    lifter->dispatches.clear();
    lifter->reset(loader, context);
    lifter->initialize(none);
    for (size_t word = 0; word < initialContext.size(); ++word)
      context->setContextRegion(at(0), Address(), word, ~uintm(0), initialContext[word]);
    TrackedSet &registers = context->getTrackedDefault() = initialRegisters;
    for (const Element *setting : settings->getChildren()) {
      const string &name = setting->getAttributeValue("name");
      if (setting->getName() == "mode")
        context->setVariableRegion(name, at(0), Address(), number(setting, "value"));
      else
        registers.push_back({translate->getRegister(name), number(setting, "value")});
    }
  }

  void decompile(const Element *orders) {
    Funcdata *function = symboltab->getGlobalScope()->queryFunction(at(number(orders, "at")));
    if (!function) throw LowlevelError("No function starts here");
    lookForPointersFrom(usualLowestPointer);
    for (const Element *order : orders->getChildren()) instruct(*function, order);
    analyze(*function);
    current = function;
    show();
  }

  void revise(const Element *orders) {
    if (!current) throw LowlevelError("Nothing has been decompiled");
    reportVariables(*current, false);
    for (const Element *order : orders->getChildren()) retype(*current, order);
    clearAnalysis(current);
    analyze(*current);
    show();
  }
};

// No exception may reach Rust.
template <typename Work> void guarded(const Host *caller, Work work) {
  host = caller;
  try {
    work();
  } catch (LowlevelError &error) {
    host->report(ERROR, {}, error.explain);
  } catch (DecoderError &error) {
    host->report(ERROR, {}, error.explain);
  } catch (std::exception &error) {
    host->report(ERROR, {}, error.what());
  } catch (...) {
    host->report(ERROR, {}, "Unknown exception");
  }
}

extern "C" {

Engine *regate_open(const Host *caller, const char *sla, size_t length, const char *specs) {
  static std::once_flag once;
  std::call_once(once, [] {
    AttributeId::initialize();
    ElementId::initialize();
    CapabilityPoint::initializeAll();
  });
  Engine *opened = nullptr;
  guarded(caller, [&] {
    std::unique_ptr<Engine> engine(new Engine);
    engine->open(string(sla, length), specs);
    opened = engine.release();
  });
  return opened;
}

void regate_close(Engine *engine) { delete engine; }

void regate_run(Engine *engine, const Host *caller, const char *xml) {
  guarded(caller, [&] {
    auto document = parse(xml);
    const Element *command = document->getRoot();
    if (command->getName() == "reset") engine->reset(command);
    else if (command->getName() == "revise") engine->revise(command);
    else engine->decompile(command);
  });
}

uint32_t regate_lift(Engine *engine, const Host *caller, uint64_t address) {
  uint32_t length = 0;
  RawReporter reporter;
  guarded(caller, [&] { length = engine->translate->oneInstruction(reporter, engine->at(address)); });
  return length;
}
}

}  // namespace regate
