//! The tools, a file each.

mod attach;
mod backtrace;
mod breakpoint;
mod command;
mod launch;
mod memory;
mod registers;
mod run;
mod sessions;
mod trace;

use regate_kit::Tool;

use crate::Debugger;

pub fn all() -> Vec<Tool<Debugger>> {
    vec![
        launch::tool(),
        attach::tool(),
        run::tool(),
        breakpoint::tool(),
        registers::tool(),
        memory::tool(),
        backtrace::tool(),
        command::tool(),
        trace::tool(),
        sessions::tool(),
    ]
}
