//! libFuzzer, as a library that a test hands its thread to.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::path::Path;
use std::{env, fs, process, ptr, slice};

/// It gives the fault that an input shows, if any.
type Target<'a> = dyn FnMut(&[u8]) -> Option<String> + 'a;

thread_local! {
    static TARGET: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
}

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *const *const c_char,
        test: extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

/// `WHARF_FUZZ` holds libFuzzer's arguments, one to a line, with the corpus directory first.
pub fn run_if_asked(seeds: &[Vec<u8>], mut target: &mut Target) {
    let Ok(arguments) = env::var("WHARF_FUZZ") else { return };
    if let Some(corpus) = arguments.lines().next().map(Path::new).filter(|path| path.is_dir()) {
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
        }
    }
    let text = |argument| CString::new(argument).expect("a variable holds no NUL");
    let arguments: Vec<_> = ["fuzzer"].into_iter().chain(arguments.lines()).map(text).collect();
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).chain([ptr::null()]).collect();
    TARGET.set((&raw mut target).cast());
    // SAFETY: the arguments and the target outlive the call, after which the process ends.
    process::exit(unsafe { LLVMFuzzerRunDriver(&mut (arguments.len() as c_int), &mut pointers.as_ptr(), test_one) })
}

extern "C" fn test_one(bytes: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer calls this on the thread that set the target, with that many bytes.
    let (target, input) = unsafe { (&mut *TARGET.get().cast::<&mut Target>(), slice::from_raw_parts(bytes, length)) };
    if let Some(fault) = target(input) {
        eprintln!("{fault}");
        // libFuzzer then saves the input.
        process::abort();
    }
    0
}
