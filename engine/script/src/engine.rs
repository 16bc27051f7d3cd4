//! QuickJS behind a safe interface. Only text crosses it, so no JavaScript value outlives a call.
//!
//! The host calls methods of the global `__script`, and JavaScript calls the global `__send`.

#![expect(unsafe_code, reason = "QuickJS is C")]

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use rquickjs_sys::{self as quickjs, JS_UNDEFINED, JSContext, JSRuntime, JSValue};

/// It lasts as long as the process, and its pointers keep it on the thread that made it.
pub struct Engine {
    runtime: *mut JSRuntime,
    context: *mut JSContext,
}

impl Engine {
    /// Evaluates `prelude`, which defines `__script`.
    pub fn new(prelude: &CStr, stack_bytes: usize) -> Option<Self> {
        // SAFETY: both pointers are checked, the strings end in NUL, and each value is freed or given away once.
        unsafe {
            let runtime = ptr::NonNull::new(quickjs::JS_NewRuntime())?.as_ptr();
            let context = ptr::NonNull::new(quickjs::JS_NewContext(runtime))?.as_ptr();
            quickjs::JS_SetMaxStackSize(runtime, stack_bytes as _);
            quickjs::JS_SetHostPromiseRejectionTracker(runtime, Some(report_rejection), ptr::null_mut());
            let (name, plain) = (c"__send".as_ptr(), quickjs::JSCFunctionEnum_JS_CFUNC_generic);
            let function = quickjs::JS_NewCFunction2(context, Some(send), name, 1, plain, 0);
            let globals = quickjs::JS_GetGlobalObject(context);
            quickjs::JS_SetPropertyStr(context, globals, name, function);
            quickjs::JS_FreeValue(context, globals);
            let (length, as_script) = (prelude.count_bytes() as _, quickjs::JS_EVAL_TYPE_GLOBAL as _);
            take_text(
                context,
                quickjs::JS_Eval(context, prelude.as_ptr(), length, c"prelude".as_ptr(), as_script),
            )?;
            Some(Self { runtime, context })
        }
    }

    pub fn limit_memory(&self, bytes: usize) {
        // SAFETY: the runtime is alive.
        unsafe { quickjs::JS_SetMemoryLimit(self.runtime, bytes as _) }
    }

    /// The method's result as text, or None if it threw.
    pub fn call(&self, method: &CStr, argument: &str) -> Option<String> {
        // SAFETY: the context is alive, and the new string is used only if it could be made, and then freed.
        unsafe {
            let argument =
                quickjs::JS_NewStringLen(self.context, argument.as_ptr().cast(), argument.len() as _);
            if quickjs::JS_IsException(argument) {
                return take_text(self.context, argument);
            }
            let result = call_method(self.context, method, &mut [argument]);
            quickjs::JS_FreeValue(self.context, argument);
            result
        }
    }

    /// Runs the callbacks of promises until none is left.
    pub fn settle(&self) {
        // SAFETY: the runtime is alive, and the pointer is only written to.
        while unsafe { quickjs::JS_ExecutePendingJob(self.runtime, &mut ptr::null_mut()) } != 0 {}
    }

    pub fn heap_bytes(&self) -> usize {
        let mut usage = MaybeUninit::zeroed();
        // SAFETY: the runtime is alive, and the structure holds only integers.
        unsafe {
            quickjs::JS_ComputeMemoryUsage(self.runtime, usage.as_mut_ptr());
            usage.assume_init().malloc_size as usize
        }
    }
}

/// Borrows `value`, which must belong to `context`. If it cannot be made text, an exception is pending.
unsafe fn text_of(context: *mut JSContext, value: JSValue) -> Option<String> {
    let mut length = 0;
    // SAFETY: the engine gives `length` bytes, which are copied before they are freed.
    unsafe {
        let start = quickjs::JS_ToCStringLen2(context, &mut length, value, false);
        if start.is_null() {
            return None;
        }
        let text = String::from_utf8_lossy(slice::from_raw_parts(start.cast(), length as usize)).into_owned();
        quickjs::JS_FreeCString(context, start);
        Some(text)
    }
}

/// Frees `value`, which must belong to `context`, and clears the exception that it may stand for.
unsafe fn take_text(context: *mut JSContext, value: JSValue) -> Option<String> {
    // SAFETY: the value and the exception are ours to free.
    unsafe {
        let text = if quickjs::JS_IsException(value) { None } else { text_of(context, value) };
        quickjs::JS_FreeValue(context, value);
        if text.is_none() {
            quickjs::JS_FreeValue(context, quickjs::JS_GetException(context));
        }
        text
    }
}

/// Borrows `arguments`, which must belong to `context`.
unsafe fn call_method(context: *mut JSContext, name: &CStr, arguments: &mut [JSValue]) -> Option<String> {
    // SAFETY: each value that is obtained here is freed once. `__script` is a frozen object that cannot be replaced.
    unsafe {
        let globals = quickjs::JS_GetGlobalObject(context);
        let script = quickjs::JS_GetPropertyStr(context, globals, c"__script".as_ptr());
        let method = quickjs::JS_GetPropertyStr(context, script, name.as_ptr());
        let result =
            quickjs::JS_Call(context, method, JS_UNDEFINED, arguments.len() as _, arguments.as_mut_ptr());
        for value in [globals, script, method] {
            quickjs::JS_FreeValue(context, value);
        }
        take_text(context, result)
    }
}

unsafe extern "C" fn send(context: *mut JSContext, _: JSValue, _: c_int, arguments: *mut JSValue) -> JSValue {
    // SAFETY: the engine pads the arguments to the one that was declared.
    let Some(line) = (unsafe { text_of(context, *arguments) }) else { return quickjs::JS_EXCEPTION };
    crate::send(line);
    JS_UNDEFINED
}

unsafe extern "C" fn report_rejection(
    context: *mut JSContext,
    promise: JSValue,
    reason: JSValue,
    is_handled: bool,
    _: *mut c_void,
) {
    // SAFETY: the engine lends these values for the length of this call.
    unsafe {
        call_method(context, if is_handled { c"handled" } else { c"rejected" }, &mut [promise, reason])
    };
}
