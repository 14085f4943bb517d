//! The forms in which safetensors and GGUF files store numbers.
//!
//! A quantised form stores blocks of 32 or 256 values. However those are packed, each 16 values
//! that follow one another are small whole numbers with one scale and one minimum: a [`Run`].

use std::array;

use half::{bf16, f16};

/// The values of a [`Run`].
const RUN: usize = 16;

/// How a tensor's values are stored. The names are GGUF's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    F32,
    F16,
    Bf16,
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q2K,
    Q3K,
    Q4K,
    Q5K,
    Q6K,
}

/// A value is its number times the scale, plus the minimum.
struct Run {
    scale: f32,
    minimum: f32,
    numbers: [u8; RUN],
}

impl Encoding {
    /// The encoding with this number in a GGUF file, if it can be read.
    pub(crate) fn numbered(number: u32) -> Option<Self> {
        Some(match number {
            0 => Self::F32,
            1 => Self::F16,
            2 => Self::Q4_0,
            3 => Self::Q4_1,
            6 => Self::Q5_0,
            7 => Self::Q5_1,
            8 => Self::Q8_0,
            10 => Self::Q2K,
            11 => Self::Q3K,
            12 => Self::Q4K,
            13 => Self::Q5K,
            14 => Self::Q6K,
            30 => Self::Bf16,
            _ => return None,
        })
    }

    /// The values in a block. A tensor's rows are whole blocks.
    pub(crate) fn block_values(self) -> usize {
        match self {
            Self::F32 | Self::F16 | Self::Bf16 => 1,
            Self::Q4_0 | Self::Q4_1 | Self::Q5_0 | Self::Q5_1 | Self::Q8_0 => 32,
            Self::Q2K | Self::Q3K | Self::Q4K | Self::Q5K | Self::Q6K => 256,
        }
    }

    fn block_bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::Q4_0 => 18,
            Self::Q4_1 => 20,
            Self::Q5_0 => 22,
            Self::Q5_1 => 24,
            Self::Q8_0 => 34,
            Self::Q2K => 84,
            Self::Q3K => 110,
            Self::Q4K => 144,
            Self::Q5K => 176,
            Self::Q6K => 210,
        }
    }

    /// The bytes that so many values take.
    pub(crate) fn bytes_of(self, values: usize) -> usize {
        (values / self.block_values()).saturating_mul(self.block_bytes())
    }

    /// Whether each 32 values are numbers of 4 bits with one scale and one minimum.
    pub(crate) fn has_four_bits(self) -> bool {
        matches!(self, Self::Q4_0 | Self::Q4_1 | Self::Q4K)
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<f32> {
        let words = bytes.as_chunks().0.iter();
        let halves = bytes.as_chunks().0.iter();
        match self {
            Self::F32 => words.map(|word| f32::from_le_bytes(*word)).collect(),
            Self::F16 => halves
                .map(|half| f16::from_le_bytes(*half).into())
                .collect(),
            Self::Bf16 => halves
                .map(|half| bf16::from_le_bytes(*half).into())
                .collect(),
            _ => {
                let blocks = bytes.len() / self.block_bytes();
                let mut values = Vec::with_capacity(blocks * self.block_values());
                for block in bytes.chunks(self.block_bytes()) {
                    for index in 0..self.block_values() / RUN {
                        let run = self.run(block, index);
                        values.extend(run.numbers.map(|n| f32::from(n) * run.scale + run.minimum));
                    }
                }
                values
            }
        }
    }

    /// Packs an encoding that [has four bits](Self::has_four_bits) as Q4_1. The numbers stay the
    /// same, and each scale and minimum is rounded to an f16.
    pub(crate) fn to_q4_1(self, bytes: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        for block in bytes.chunks(self.block_bytes()) {
            for index in (0..self.block_values() / RUN).step_by(2) {
                let first = self.run(block, index);
                let second = self.run(block, index + 1);
                packed.extend(f16::from_f32(first.scale).to_le_bytes());
                packed.extend(f16::from_f32(first.minimum).to_le_bytes());
                let pairs = first.numbers.iter().zip(second.numbers);
                packed.extend(pairs.map(|(low, high)| low | (high << 4)));
            }
        }
        packed
    }

    /// Unpacks the run with this index in a quantised block.
    fn run(self, block: &[u8], index: usize) -> Run {
        match self {
            Self::Q4_0 => Run::centred(half_at(block, 0), 8, nibbles(&block[2..], index)),
            Self::Q4_1 => Run {
                scale: half_at(block, 0),
                minimum: half_at(block, 2),
                numbers: nibbles(&block[4..], index),
            },
            Self::Q5_0 => Run::centred(half_at(block, 0), 16, five_bits(&block[2..], index)),
            Self::Q5_1 => Run {
                scale: half_at(block, 0),
                minimum: half_at(block, 2),
                numbers: five_bits(&block[4..], index),
            },
            Self::Q8_0 => {
                let signed = bits(&block[2 + index * RUN..], 0, 8);
                Run::centred(half_at(block, 0), 128, signed.map(|number| number ^ 128))
            }
            Self::Q2K => Run {
                scale: half_at(block, 80) * f32::from(block[index] & 15),
                minimum: -half_at(block, 82) * f32::from(block[index] >> 4),
                numbers: striped(&block[16..], index, 2),
            },
            Self::Q3K => {
                let scales = &block[96..];
                let low = (scales[index % 8] >> (index / 8 * 4)) & 15;
                let high = (scales[8 + index % 4] >> (index / 4 * 2)) & 3;
                let scale = half_at(block, 108) * (f32::from(low | (high << 4)) - 32.0);
                let numbers = join(striped(&block[32..], index, 2), striped(block, index, 1), 2);
                Run::centred(scale, 4, numbers)
            }
            Self::Q4K => Run::of_k_block(block, index, striped(&block[16..], index, 4)),
            Self::Q5K => {
                let low = striped(&block[48..], index, 4);
                Run::of_k_block(block, index, join(low, striped(&block[16..], index, 1), 4))
            }
            Self::Q6K => {
                let scale = half_at(block, 208) * f32::from(block[192 + index].cast_signed());
                // Its low bits come in stripes of 64 bytes, and not of 32.
                let start = index / 8 * 64 + index % 4 * RUN;
                let low = bits(&block[start..], index % 8 / 4 * 4, 4);
                Run::centred(scale, 32, join(low, striped(&block[128..], index, 2), 4))
            }
            Self::F32 | Self::F16 | Self::Bf16 => unreachable!("`decode` reads these itself"),
        }
    }
}

impl Run {
    /// A run in which the number `zero` stands for nought.
    fn centred(scale: f32, zero: u8, numbers: [u8; RUN]) -> Self {
        Self {
            scale,
            minimum: -f32::from(zero) * scale,
            numbers,
        }
    }

    /// A run of Q4_K or Q5_K. Each two share a scale and a minimum of 6 bits, packed in 12 bytes.
    fn of_k_block(block: &[u8], index: usize, numbers: [u8; RUN]) -> Self {
        let packed = &block[4..16];
        let pair = index / 2;
        let (scale, minimum) = if pair < 4 {
            (packed[pair] & 63, packed[pair + 4] & 63)
        } else {
            (
                (packed[pair + 4] & 15) | (packed[pair - 4] >> 6 << 4),
                (packed[pair + 4] >> 4) | (packed[pair] >> 6 << 4),
            )
        };
        Self {
            scale: half_at(block, 0) * f32::from(scale),
            minimum: -half_at(block, 2) * f32::from(minimum),
            numbers,
        }
    }
}

fn half_at(block: &[u8], start: usize) -> f32 {
    f16::from_le_bytes([block[start], block[start + 1]]).into()
}

/// From each of the first 16 bytes, the `count` bits above the lowest `shift`.
fn bits(bytes: &[u8], shift: usize, count: usize) -> [u8; RUN] {
    let bytes = &bytes[..RUN];
    array::from_fn(|index| (bytes[index] >> shift) & (u8::MAX >> (8 - count)))
}

/// A run of a block of 32, whose first is in the low halves of 16 bytes.
fn nibbles(bytes: &[u8], index: usize) -> [u8; RUN] {
    bits(bytes, 4 * index, 4)
}

/// Likewise, after four bytes that hold each number's fifth bit.
fn five_bits(bytes: &[u8], index: usize) -> [u8; RUN] {
    let fifth = array::from_fn(|number| (bytes[2 * index + number / 8] >> (number % 8)) & 1);
    join(nibbles(&bytes[4..], index), fifth, 4)
}

/// A run of a block of 256, with `count` bits for each number. The lowest bits of 32 bytes hold 32
/// numbers, their next bits the next 32, and so on until another 32 bytes are needed.
fn striped(bytes: &[u8], index: usize, count: usize) -> [u8; RUN] {
    let offset = index / 2 * count;
    let start = offset / 8 * 32 + index % 2 * RUN;
    bits(&bytes[start..], offset % 8, count)
}

/// Puts the bits of `high` above the `shift` bits of `low`.
fn join(low: [u8; RUN], high: [u8; RUN], shift: usize) -> [u8; RUN] {
    array::from_fn(|index| low[index] | (high[index] << shift))
}
