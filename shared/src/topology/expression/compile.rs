//! Room to compile a rule or template in. Their parsers recurse, at worst once for each byte.

const MAX_BYTES: usize = 64 << 10;

/// Compiles on a stack that the source cannot overflow.
pub(crate) fn safely<T: Send>(
    source: String,
    compile: fn(String) -> Result<T, String>,
) -> Result<T, String> {
    if source.len() > MAX_BYTES {
        return Err("a rule or template may have at most 64 KiB; split it".into());
    }
    let thread = std::thread::Builder::new().stack_size((32 << 20) + source.len() * (8 << 10));
    std::thread::scope(|scope| {
        let compiling = thread
            .spawn_scoped(scope, || compile(source))
            .map_err(|error| error.to_string())?;
        compiling
            .join()
            .map_err(|_| "its parser cannot read it; write it another way")?
    })
}
