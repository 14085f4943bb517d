//! Gives the parsers of rules and templates room to run in.
//!
//! Both recurse, at worst once for each byte of the source. A stack overflow would abort the
//! program that embeds the runtime, so each source is compiled on a thread with enough stack.

const MAX_SOURCE_BYTES: usize = 64 << 10;
const BASE_STACK_BYTES: usize = 32 << 20;
const STACK_BYTES_PER_SOURCE_BYTE: usize = 8 << 10;

/// Compiles on a stack that the source cannot overflow. A panic in the parser becomes an error.
pub(super) fn safely<T: Send>(
    source: String,
    compile: fn(String) -> Result<T, String>,
) -> Result<T, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err("a rule or template may have at most 64 KiB; split it".into());
    }
    let stack_bytes = BASE_STACK_BYTES + source.len() * STACK_BYTES_PER_SOURCE_BYTE;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(stack_bytes)
            .spawn_scoped(scope, || compile(source))
            .map_err(|error| error.to_string())?;
        match thread.join() {
            Ok(compiled) => compiled,
            Err(_panic) => Err("its parser cannot read it; write it another way".into()),
        }
    })
}
