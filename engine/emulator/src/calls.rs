//! Calls, and standing in for the functions that cannot run.

use std::rc::Rc;

use regate_sleigh::{Space, Varnode};

use crate::machine::Machine;
use crate::{CallMade, Function, Stop};

/// The name of the stub for every import that has no model.
pub const ANY_IMPORT: &str = "*";
const MOST_CALLS: usize = 1000;

impl Machine<'_> {
    pub fn word_at(&self, address: u64) -> Varnode {
        Varnode { space: Space::Memory, offset: address, size: self.convention.word as u32 }
    }

    /// Takes a jump, which may enter a function.
    pub fn arrive(&mut self, mut target: u64) -> Result<(), Stop> {
        while self.kernel.is_none()
            && let Some(function) = self.function_at(target).filter(|_| Some(target) != self.until)
        {
            if self.steps == 0 && function.has_code {
                break;
            }
            self.log(&function)?;
            let name = &function.name;
            match self.stand_in_for(&function)? {
                Some(result) => target = self.leave(&function, result)?,
                None if function.has_code => break,
                None if function.no_return => return Err(format!("it calls {name}, which does not return")),
                None => {
                    return Err(format!(
                        "it calls {name}, which is not modelled; give it a result in `stubs`, or all such imports \
                         one as \"{ANY_IMPORT}\""
                    ));
                }
            }
        }
        self.pc = target;
        Ok(())
    }

    fn stand_in_for(&mut self, function: &Function) -> Result<Option<u64>, Stop> {
        let stubs = &self.request.stubs;
        let stub = |wanted: &str| stubs.iter().find(|(name, _)| name == wanted).map(|(_, result)| *result);
        if let Some(result) = stub(&function.name) {
            self.unused_stubs.retain(|name| *name != function.name);
            return Ok(Some(result));
        }
        // A static program's `strlen` is only a stub, which the notebook may have named.
        let standard = function.library_name.as_ref().or((!function.has_code).then_some(&function.name));
        let modelled = standard.map_or(Ok(None), |name| self.model(name))?;
        Ok(modelled.or(stub(ANY_IMPORT).filter(|_| !function.has_code && !function.no_return)))
    }

    fn function_at(&mut self, address: u64) -> Option<Rc<Function>> {
        let program = &mut self.memory.program;
        self.functions.entry(address).or_insert_with(|| program.function(address).map(Rc::new)).clone()
    }

    fn log(&mut self, function: &Function) -> Result<(), Stop> {
        if self.calls.len() == MOST_CALLS {
            self.calls_left_out += 1;
            return Ok(());
        }
        let count = function.arguments.unwrap_or(0);
        let values: Vec<_> = (0..count).map(|index| self.argument(index)).collect::<Result<_, _>>()?;
        let arguments = values.into_iter().map(|value| self.pointee(value)).collect();
        let name = function.name.clone();
        self.calls.push(CallMade { from: self.pc, name, arguments, result: None, formula: None });
        Ok(())
    }

    /// The record of the call that is being made, unless there are too many.
    pub fn logged_call(&mut self) -> Option<&mut CallMade> {
        self.calls.last_mut().filter(|_| self.calls_left_out == 0)
    }

    /// Returns from a function that has not run. Gives the address to go on at.
    fn leave(&mut self, function: &Function, result: u64) -> Result<u64, Stop> {
        let convention = self.convention;
        self.spend(1)?;
        if let Some(call) = self.logged_call().filter(|call| call.formula.is_none()) {
            call.result = Some(result & convention.mask());
        }
        self.set_register(&convention.result, result)?;
        if let Some(link) = &convention.link {
            let address = self.register(link)?;
            self.thumb = convention.has_thumb && address & 1 == 1;
            return Ok(address - u64::from(self.thumb));
        }
        let unknown =
            || format!("{} may pop its arguments; give it a prototype with native__annotate", function.name);
        let popped = convention.word + function.pops.ok_or_else(unknown)?;
        let stack = self.register(&convention.stack_pointer)?;
        self.set_register(&convention.stack_pointer, stack.wrapping_add(popped))?;
        Ok(self.get(self.word_at(stack))? as u64)
    }
}
