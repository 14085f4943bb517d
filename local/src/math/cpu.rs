//! Which of the processor's instructions the arithmetic uses, and the threads that it runs on.

use std::num::NonZeroUsize;
use std::thread::available_parallelism;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::settings::Settings;

/// The sets of instructions for which there is a matrix product.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Dotprod,
    Portable,
}

/// A set of instructions that this processor has. Only [`Cpu::available`] makes one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cpu {
    /// What `REACH_CPU` calls it.
    name: &'static str,
    instructions: Instructions,
}

impl Cpu {
    /// All that this processor has, the fastest first.
    pub(crate) fn available() -> Vec<Self> {
        let mut found = Vec::new();
        let mut add = |name, instructions| found.push(Self { name, instructions });
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            if is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512bw") {
                add("avx512-vnni", Instructions::Avx512Vnni);
            }
            if is_x86_feature_detected!("avxvnni") {
                add("avx-vnni", Instructions::AvxVnni);
            }
            add("avx2", Instructions::Avx2);
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("dotprod") {
            add("dotprod", Instructions::Dotprod);
        }
        add("portable", Instructions::Portable);
        found
    }

    /// The one that the settings name, or else the fastest.
    pub(crate) fn choose(settings: &Settings) -> Result<Self> {
        let available = Self::available();
        let Some(name) = settings.cpu.as_deref() else {
            return Ok(available[0]);
        };
        match available.iter().find(|cpu| cpu.name == name) {
            Some(cpu) => Ok(*cpu),
            None => Err(Error::UnknownCpu {
                name: name.into(),
                available: available.iter().map(|cpu| cpu.name).collect(),
            }),
        }
    }

    pub(super) fn instructions(self) -> Instructions {
        self.instructions
    }

    /// The vectors for everything but the matrix product. They are no wider than that product's.
    pub(super) fn vectors(self) -> pulp::Arch {
        #[cfg(target_arch = "x86_64")]
        if self.instructions != Instructions::Avx512Vnni {
            return pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3);
        }
        pulp::Arch::new()
    }
}

/// What one model computes with.
pub(crate) struct Processor {
    pub cpu: Cpu,
    /// The pool is the model's own, so that the embedding program's is neither started nor held up.
    threads: ThreadPool,
}

impl Processor {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let count = settings.threads.or(available_parallelism().ok());
        let threads = ThreadPoolBuilder::new()
            .num_threads(count.map_or(1, NonZeroUsize::get))
            .thread_name(|number| format!("reach-math-{number}"))
            .build()
            .map_err(Error::internal)?;
        Ok(Self {
            cpu: Cpu::choose(settings)?,
            threads,
        })
    }

    /// Does `work`, whose parallel steps then use this processor's threads.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_chooses_the_instructions_and_a_wrong_one_lists_them() {
        let choose = |name: &str| {
            Cpu::choose(&Settings {
                cpu: Some(name.into()),
                ..Settings::from_env("")
            })
        };
        let portable = choose("portable").unwrap();
        assert_eq!(portable.instructions, Instructions::Portable);
        let error = choose("avx3").unwrap_err().to_string();
        assert!(error.contains("`avx3`") && error.contains("portable"));
    }
}
