//! A process with no debugger, no environment and one thread. Clocks and files have no model: any answer
//! would be made up.

use std::rc::Rc;

use super::random::Generator;
use super::{Modelled, UNLIMITED};
use crate::Stop;
use crate::machine::Machine;

const IN_EVERY_PROCESS: [&str; 3] = ["kernel32", "kernelbase", "ntdll"];
/// Smaller than any pointer: `GetProcAddress` takes it for an ordinal.
const ORDINALS: u64 = 0x1_0000;

impl Machine<'_> {
    pub(super) fn model_system(&mut self, name: &str, [a, b, _]: [u64; 3]) -> Modelled {
        let (windows, glibc) =
            (self.request.windows, self.request.libraries.iter().any(|name| name == "libc.so.6"));
        Ok(Some(match name {
            "srand" | "srandom" => {
                self.library.random = Generator::new(a as u32);
                0
            }
            "rand" if windows => self.library.random.microsoft().into(),
            "rand" | "random" if glibc => self.library.random.glibc().into(),
            "__errno_location" | "_errno" | "__error" => self.variable("errno", 4, |_, _| Ok(()))?,
            "LoadLibraryA" | "LoadLibraryW" | "GetModuleHandleA" | "GetModuleHandleW" | "dlopen"
                if a != 0 =>
            {
                self.library_handle(name, a)?
            }
            "GetProcAddress" | "dlsym" => self.look_up(b)?,
            "__cxa_guard_acquire" => (self.bytes(a, 1)? == [0]).into(),
            "__cxa_guard_release" => self.fill(a, 1, 1).map(|()| 0)?,
            "htons" | "ntohs" if !self.convention.big_endian => (a as u16).swap_bytes().into(),
            "htonl" | "ntohl" if !self.convention.big_endian => (a as u32).swap_bytes().into(),
            "IsDebuggerPresent"
            | "ptrace"
            | "getenv"
            | "GetEnvironmentVariableA"
            | "GetEnvironmentVariableW"
            | "GetLastError"
            | "SetLastError"
            | "Sleep"
            | "sleep"
            | "usleep"
            | "OutputDebugStringA"
            | "OutputDebugStringW"
            | "InitializeCriticalSection"
            | "EnterCriticalSection"
            | "LeaveCriticalSection"
            | "pthread_mutex_lock"
            | "pthread_mutex_unlock"
            | "atexit"
            | "__cxa_atexit"
            | "fflush"
            | "dlclose" => 0,
            "CloseHandle" | "FreeLibrary" | "_onexit" => 1,
            _ => return Ok(None),
        }))
    }

    /// `GetModuleHandle` finds only what is loaded already.
    fn library_handle(&mut self, function: &str, path: u64) -> Result<u64, Stop> {
        let stem = |name: &str| name.to_lowercase().trim_end_matches(".dll").to_owned();
        let path = self.text(path, if function.ends_with('W') { 2 } else { 1 }, UNLIMITED)?;
        let name = stem(&String::from_iter(path.into_iter().filter_map(char::from_u32)));
        let is_loaded = IN_EVERY_PROCESS.contains(&name.as_str())
            || self.library.variables.contains_key(&name)
            || self.request.libraries.iter().any(|linked| stem(linked) == name);
        if function.starts_with("GetModuleHandle") && !is_loaded {
            return Ok(0);
        }
        let handle = self.memory.reserve(&name)?;
        Ok(*self.library.variables.entry(name).or_insert(handle))
    }

    /// An address at which a call counts as one to that import.
    fn look_up(&mut self, symbol: u64) -> Result<u64, Stop> {
        let name = if self.request.windows && symbol < ORDINALS {
            format!("ordinal_{symbol}")
        } else {
            String::from_utf8_lossy(&self.memory.string(symbol, 1, UNLIMITED)?).into()
        };
        let address = self.memory.reserve(&name)?;
        self.functions.insert(address, Some(Rc::new(self.memory.program.library_function(&name))));
        Ok(address)
    }
}
