//! The process that holds the C++. It talks on its standard streams, and needs no file.

mod anchors;
mod arity;
mod decompile;
mod dispatches;
mod formats;
mod il;
mod kept;
mod layout;
mod literals;
mod liveness;
mod registers;
mod remote;
mod sites;
mod variadics;
mod view;
mod xml;

use std::io::{self, BufRead, Write};
use std::process::ExitCode;

use regate_image::Convention;
use regate_sleigh::Engine;
use serde::de::DeserializeOwned;

use crate::Language;
use crate::protocol::{Product, Reply, Request, Task};
use remote::Remote;

/// The decompiler recurses as deeply as expressions, blocks and types nest.
const STACK_SIZE: usize = 512 << 20;

struct Worker {
    engine: Engine,
    remote: Remote,
    language: Language,
    registers: registers::Registers,
    summaries: liveness::Summaries,
}

/// Serves until the host closes its end.
pub fn serve() -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work);
    match thread.map(|thread| thread.join()) {
        Ok(Ok(Err(error))) | Err(error) => eprintln!("{error}"),
        Ok(_) => {}
    }
    ExitCode::FAILURE
}

fn work() -> io::Result<()> {
    let language: Language = receive();
    let sla = regate_sleigh::file(&language.sla).ok_or(io::ErrorKind::NotFound)?;
    let engine =
        Engine::open(sla, &(language.specs() + &xml::core_types(&language))).map_err(io::Error::other)?;
    let (registers, summaries) = (registers::Registers::new(&engine, &language), Default::default());
    let mut worker = Worker { engine, remote: Remote::new(&language), language, registers, summaries };
    let mut epoch = None;
    loop {
        let request: Request = receive();
        if epoch.replace(request.epoch) != Some(request.epoch) {
            worker.remote = Remote::new(&worker.language);
            worker.summaries.clear();
        }
        send(&Reply::Done(worker.perform(request.task)));
    }
}

impl Worker {
    fn perform(&mut self, task: Task) -> Result<Product, String> {
        self.remote.used.clear();
        match task {
            Task::Decompile { job, with_ssa } => {
                let decompiled = self.decompile(&job, with_ssa).map_err(|error| error.0)?;
                Ok(Product::Decompiled(decompiled, self.remote.take_used()))
            }
            Task::Lift { ranges, thumb } => {
                self.set_mode(thumb, "").map_err(|error| error.0)?;
                Ok(Product::Lifted(self.lift(&ranges)))
            }
            Task::Recover(entries) => {
                Ok(Product::Recovered(entries.into_iter().map(|entry| self.parameters(entry)).collect()))
            }
            Task::Identify(inquiry) => regate_emulator::identify(
                &mut self.engine,
                &self.language.convention,
                &mut self.remote,
                &inquiry,
            )
            .map(Product::Identified),
            Task::Emulate(run) => Ok(Product::Emulated(
                regate_emulator::run(&mut self.engine, &self.language.convention, &mut self.remote, &run)
                    .into(),
            )),
        }
    }

    fn set_mode(&mut self, thumb: bool, registers: &str) -> Result<(), regate_sleigh::Error> {
        self.engine.reset(&format!("{}{registers}", Convention::mode(thumb)))
    }
}

/// Without its host a worker has nothing left to do, and C++ frames may lie above this one.
fn leave() -> ! {
    std::process::exit(0)
}

fn receive<T: DeserializeOwned>() -> T {
    let mut line = String::new();
    if io::stdin().lock().read_line(&mut line).unwrap_or(0) == 0 {
        leave()
    }
    serde_json::from_str(&line).expect("the host is this same executable")
}

fn send(reply: &Reply) {
    let mut line = serde_json::to_vec(reply).expect("a reply is plain data");
    line.push(b'\n');
    io::stdout().lock().write_all(&line).unwrap_or_else(|_| leave());
}
