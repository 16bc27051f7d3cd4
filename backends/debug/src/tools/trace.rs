//! `trace`: one run, and the calls to chosen functions.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

use itertools::Itertools;
use regate_kit::{Call, Effect, Many, Page, Paging, Result, Tool};
use regate_program::{Arity, At};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Debugger;
use crate::inspect::Word;
use crate::invocation::Invocation;
use crate::mi::{COMMAND_TIMEOUT, number};
use crate::motion::{self, Outcome};
use crate::places::Place;
use crate::session::Debuggee;
use crate::start::Manner;

/// What gdb gets for a command, however short the run is to be.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

pub fn tool() -> Tool<Debugger> {
    let description = "Run a program once: gives its output and exit code, and its calls to any functions `at` with arguments and results.";
    Tool::new("trace", description, Effect::RunsCode, trace)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    invocation: Invocation,
    #[serde(default)]
    at: Many<At>,
    /// How many to show of each call
    arguments: Option<usize>,
    timeout: Option<f64>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct Traced {
    function: String,
    /// Where it returns to.
    caller: Place,
    depth: usize,
    arguments: Vec<Word>,
    /// `None` if it had not returned by the end.
    result: Option<Word>,
}

impl fmt::Display for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}({})",
            " ".repeat(self.depth.min(20)),
            self.function,
            self.arguments.iter().format(", ")
        )?;
        self.result.iter().try_for_each(|result| write!(f, " -> {result}"))?;
        write!(f, " ; from {}", self.caller)
    }
}

#[derive(Serialize, JsonSchema)]
struct Trace {
    #[serde(flatten)]
    calls: Page<Traced>,
    ending: String,
    output: String,
    #[serde(skip)]
    has_targets: bool,
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_targets {
            write!(f, "{}", self.calls)?;
        }
        write!(f, "[{}]", self.ending)?;
        if self.output.is_empty() { Ok(()) } else { write!(f, "\n[output]\n{}", self.output) }
    }
}

/// A call that has not returned.
struct Open {
    index: usize,
    thread: Option<u64>,
    entry: u64,
    returns_to: u64,
    stack: u64,
    /// A signal came before its first instruction ran, so its breakpoint may be hit again.
    is_interrupted: bool,
}

struct Tracer {
    debuggee: Debuggee,
    /// By the breakpoint's number: the function's name, and how many arguments to read.
    entries: HashMap<u64, (String, usize)>,
    /// The return addresses that have a breakpoint.
    returns: HashSet<u64>,
    open: Vec<Open>,
    calls: Vec<Traced>,
}

fn trace(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Trace> {
    let Arguments { mut invocation, at, arguments: count, timeout, paging } = arguments;
    let (arity, timeout) = (Arity::new(count)?, motion::timeout(timeout)?);
    if invocation.input()?.is_none() {
        invocation.stdin = Some(String::new());
    }
    let manner =
        Manner { aslr: true, follow_child: false, timeout: timeout.clamp(LEAST_PATIENCE, COMMAND_TIMEOUT) };
    let mut debuggee = debugger.launch(call, "trace", &invocation, manner)?;
    let mut entries = HashMap::new();
    for at in at.iter() {
        let own = debuggee.program.resolve(at).ok();
        let name = own.map_or(at.to_string(), |own| debuggee.program.place(own).replace("@got", ""));
        let count = arity.of(Some(&debuggee.program), own, &name);
        entries.insert(debuggee.add_breakpoint(at, None)?, (name, count));
    }
    let mut tracer =
        Tracer { debuggee, entries, returns: HashSet::new(), open: Vec::new(), calls: Vec::new() };
    // One more than the page shows that there is a next one.
    let most = paging.offset.saturating_add(paging.limit()).saturating_add(1);
    let ending = tracer.run(call, most, Instant::now() + timeout)?;
    let output = tracer.debuggee.output(call);
    call.block_on(tracer.debuggee.end())?;
    let budget = call.budget_after(output.len());
    Ok(Trace {
        calls: Page::of(tracer.calls, paging, budget, |traced| traced),
        ending,
        output,
        has_targets: !at.is_empty(),
    })
}

impl Tracer {
    /// Says how the run ended.
    fn run(&mut self, call: &Call, most: usize, deadline: Instant) -> Result<String> {
        loop {
            let outcome = self.debuggee.resume(call, "-exec-continue", deadline)?;
            let stop = self.debuggee.gdb.target.stop.take().unwrap_or_default();
            if let Some(ending) = motion::ending(&stop) {
                return Ok(format!("the program has {ending}"));
            }
            if outcome != Outcome::Stopped || Instant::now() >= deadline {
                return Ok("the program was killed at the timeout".into());
            }
            let thread = number(&stop["thread-id"]);
            match stop["reason"].as_str() {
                Some("breakpoint-hit") => self.hit(number(&stop["bkptno"]), thread)?,
                Some("signal-received") => self.signalled(thread, number(&stop["frame"]["addr"])),
                // gdb can take a program that was killed while it stood still for one that has called exec.
                Some("exec") if self.is_alive() => {
                    return Ok("the program became another, and was killed".into());
                }
                Some("exec") => return Ok("the program has been killed by SIGKILL".into()),
                _ => {}
            }
            call.progress(self.calls.len() as f64, None, "tracing calls");
            if self.calls.len() >= most {
                return Ok(format!("the program was killed after {most} calls; a later page runs it again"));
            }
        }
    }

    fn is_alive(&mut self) -> bool {
        self.debuggee.evaluate("$pc").is_ok_and(|counter| self.debuggee.read(counter, 1).is_ok())
    }

    fn signalled(&mut self, thread: Option<u64>, counter: Option<u64>) {
        if let Some(open) = self.open.iter_mut().rfind(|open| open.thread == thread) {
            open.is_interrupted |= Some(open.entry) == counter;
        }
    }

    fn hit(&mut self, breakpoint: Option<u64>, thread: Option<u64>) -> Result<()> {
        let debuggee = &mut self.debuggee;
        let (counter, stack) = (debuggee.evaluate("$pc")?, debuggee.evaluate("$sp")?);
        // A tail call leaves two calls that return at once. An outer one of a recursion lies higher up.
        let has_returned =
            |open: &mut Open| open.thread == thread && open.returns_to == counter && open.stack <= stack;
        for open in self.open.extract_if(.., has_returned) {
            let result = debuggee.evaluate(&format!("${}", debuggee.convention.result.to_lowercase()))?;
            self.calls[open.index].result = Some(debuggee.word(result));
        }
        let Some((name, count)) = breakpoint.and_then(|id| self.entries.get(&id)) else { return Ok(()) };
        let (pointer, stack) = match debuggee.convention.link.clone() {
            Some(link) => (debuggee.evaluate(&format!("${}", link.to_lowercase()))?, stack),
            None => (debuggee.read_word(stack)?, stack + debuggee.convention.word),
        };
        let is_same = |open: &&mut Open| (open.thread, open.entry, open.stack) == (thread, counter, stack);
        if self.open.iter_mut().rfind(is_same).is_some_and(|open| std::mem::take(&mut open.is_interrupted)) {
            return Ok(());
        }
        let (returns_to, _) = debuggee.program.image().target.code_address(pointer.into());
        if self.returns.insert(returns_to.0) && debuggee.read(returns_to.0, 1).is_ok() {
            debuggee.insert(&format!("*{returns_to}"))?;
        }
        // What a longjmp or an exception skipped never returns.
        self.open.retain(|open| open.thread != thread || open.stack >= stack);
        self.calls.push(Traced {
            function: name.clone(),
            caller: debuggee.place(returns_to.0),
            depth: self.open.iter().filter(|open| open.thread == thread).count(),
            arguments: debuggee.arguments(*count)?.into_iter().map(|value| debuggee.word(value)).collect(),
            result: None,
        });
        let (index, returns_to) = (self.calls.len() - 1, returns_to.0);
        self.open.push(Open { index, thread, entry: counter, returns_to, stack, is_interrupted: false });
        Ok(())
    }
}
