//! `math.h` for floats and doubles, as this machine computes it.

use regate_sleigh::Varnode;

use super::Modelled;
use crate::Stop;
use crate::floats::encode;
use crate::machine::Machine;

enum Function {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    ToLong(fn(f64) -> f64),
    Ldexp,
    Modf,
    Sincos,
}

fn function(name: &str) -> Option<Function> {
    use Function::*;
    Some(match name {
        "sin" => Unary(f64::sin),
        "cos" => Unary(f64::cos),
        "tan" => Unary(f64::tan),
        "asin" => Unary(f64::asin),
        "acos" => Unary(f64::acos),
        "atan" => Unary(f64::atan),
        "sinh" => Unary(f64::sinh),
        "cosh" => Unary(f64::cosh),
        "tanh" => Unary(f64::tanh),
        "exp" => Unary(f64::exp),
        "exp2" => Unary(f64::exp2),
        "expm1" => Unary(f64::exp_m1),
        "log" => Unary(f64::ln),
        "log2" => Unary(f64::log2),
        "log10" => Unary(f64::log10),
        "log1p" => Unary(f64::ln_1p),
        "sqrt" => Unary(f64::sqrt),
        "cbrt" => Unary(f64::cbrt),
        "fabs" => Unary(f64::abs),
        "floor" => Unary(f64::floor),
        "ceil" => Unary(f64::ceil),
        "trunc" => Unary(f64::trunc),
        "round" => Unary(f64::round),
        "rint" | "nearbyint" => Unary(f64::round_ties_even),
        "pow" => Binary(f64::powf),
        "atan2" => Binary(f64::atan2),
        "hypot" => Binary(f64::hypot),
        "fmod" => Binary(|x, y| x % y),
        "fmin" => Binary(f64::min),
        "fmax" => Binary(f64::max),
        "copysign" => Binary(f64::copysign),
        "lround" => ToLong(f64::round),
        "lrint" => ToLong(f64::round_ties_even),
        "ldexp" | "scalbn" => Ldexp,
        "modf" => Modf,
        "sincos" => Sincos,
        _ => return None,
    })
}

/// In two steps, because the power alone may be out of range where the product is not.
fn scaled(value: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-2046, 2046);
    value * f64::from(exponent / 2).exp2() * f64::from(exponent - exponent / 2).exp2()
}

impl Machine<'_> {
    pub(super) fn model_mathematics(&mut self, name: &str, _: [u64; 3]) -> Modelled {
        let narrow = || Some((function(name.strip_suffix('f')?)?, 4));
        let Some((function, size)) = function(name).map(|found| (found, 8)).or_else(narrow) else {
            return Ok(None);
        };
        let taken = &mut self.after_words(0);
        let x = self.next_float(taken, size)?;
        let mut shown = format!("{x:?}");
        let result = match function {
            Function::Unary(compute) => compute(x),
            Function::Binary(compute) => {
                let y = self.next_float(taken, size)?;
                shown = format!("{shown}, {y:?}");
                compute(x, y)
            }
            Function::ToLong(round) => {
                let whole = crate::floats::integer(round(x), self.long_bits() as u32)?;
                self.show_call(format!("{name}({shown}) = {whole}"));
                return Ok(Some(whole as u64));
            }
            Function::Ldexp => {
                let exponent = self.next_word(taken)? as i32;
                shown = format!("{shown}, {exponent}");
                scaled(x, exponent)
            }
            Function::Modf => {
                let address = self.next_word(taken)?;
                self.store_float(address, x.trunc(), size)?;
                if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x)
            }
            Function::Sincos => {
                for value in [x.sin(), x.cos()] {
                    let address = self.next_word(taken)?;
                    self.store_float(address, value, size)?;
                }
                self.show_call(format!("{name}({shown})"));
                return Ok(Some(0));
            }
        };
        let result = if size == 4 { (result as f32).into() } else { result };
        self.show_call(format!("{name}({shown}) = {result:?}"));
        self.give_float(result, size).map(|()| Some(0))
    }

    fn store_float(&mut self, address: u64, value: f64, size: u32) -> Result<(), Stop> {
        self.set(Varnode { size, ..self.word_at(address) }, encode(value, size)?)
    }

    fn show_call(&mut self, formula: String) {
        if let Some(call) = self.logged_call() {
            call.arguments.clear();
            call.formula = Some(formula);
        }
    }
}
