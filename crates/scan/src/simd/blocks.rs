//! The instructions that are chosen at run time: AVX2, or else those that every processor has.
//!
//! AVX-512 is left out. On a Cascade Lake Xeon it slows the whole scan by a quarter, the parts that do not use it too.

/// 64 bytes, asked about all at once. Bit `i` of an answer speaks of byte `i`.
pub(super) trait Block: Copy {
    fn load(bytes: &[u8; 64]) -> Self;
    fn any_of<const N: usize>(self, bytes: [u8; N]) -> u64;
    /// With these bits set in every byte.
    fn with_bits(self, bits: u8) -> Self;
    /// Bit `i` becomes the parity of bits `0..=i`.
    fn running_parity(bits: u64) -> u64;
}

#[derive(Clone, Copy)]
pub(super) struct Plain([u64; 8]);

impl Block for Plain {
    #[inline(always)]
    fn load(bytes: &[u8; 64]) -> Self {
        let words = bytes.as_chunks::<8>().0;
        Plain(std::array::from_fn(|i| u64::from_le_bytes(words[i])))
    }

    #[inline(always)]
    fn any_of<const N: usize>(self, bytes: [u8; N]) -> u64 {
        const ONES: u64 = u64::MAX / 255;
        let mut found = 0;
        for (i, word) in self.0.into_iter().enumerate() {
            let mut differs = u64::MAX;
            for byte in bytes {
                let rest = word ^ (ONES * u64::from(byte));
                differs &= ((rest & (ONES * 0x7f)) + ONES * 0x7f) | rest;
            }
            // The multiplication gathers the low bit of each byte in the top byte.
            found |= (((!differs >> 7) & ONES).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * i);
        }
        found
    }

    #[inline(always)]
    fn with_bits(self, bits: u8) -> Self {
        Plain(self.0.map(|word| word | u64::from_le_bytes([bits; 8])))
    }

    #[inline(always)]
    fn running_parity(bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
    }
}

/// Calls a function that is generic over [`Block`], with the fastest blocks that this processor has.
macro_rules! with_blocks {
    ($kernel:ident($($argument:expr),*)) => {{
        #[cfg(target_arch = "x86_64")]
        if let Some(proof) = blocks::avx2::Proof::detect() {
            return proof.run(#[inline(always)] || $kernel::<blocks::avx2::Avx2>($($argument),*));
        }
        $kernel::<blocks::Plain>($($argument),*)
    }};
}
pub(super) use with_blocks;

/// Runs a loop as compiled for AVX2 and BMI, if the processor has them. Only what is inlined into `work` gains.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(proof) = avx2::Proof::detect() {
        return proof.run(work);
    }
    work()
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use std::arch::x86_64::*;

    use super::Block;

    /// That the processor has AVX2 and what comes with it.
    #[derive(Clone, Copy)]
    pub struct Proof(());

    impl Proof {
        #[inline]
        pub fn detect() -> Option<Proof> {
            let is_present = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("pclmulqdq")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            is_present.then_some(Proof(()))
        }

        #[inline(always)]
        pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
            #[target_feature(enable = "avx2,pclmulqdq,bmi1,bmi2,popcnt")]
            fn enabled<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: the features were detected.
            unsafe { enabled(work) }
        }
    }

    /// Only `with_blocks` may name this, under its proof.
    #[derive(Clone, Copy)]
    pub struct Avx2(__m256i, __m256i);

    impl Block for Avx2 {
        #[inline(always)]
        fn load(bytes: &[u8; 64]) -> Self {
            // SAFETY: AVX2 is present, and both unaligned loads lie inside `bytes`.
            unsafe { Avx2(_mm256_loadu_si256(bytes.as_ptr().cast()), _mm256_loadu_si256(bytes[32..].as_ptr().cast())) }
        }

        #[inline(always)]
        fn any_of<const N: usize>(self, bytes: [u8; N]) -> u64 {
            // SAFETY: AVX2 is present.
            unsafe {
                let (mut low, mut high) = (_mm256_setzero_si256(), _mm256_setzero_si256());
                for byte in bytes {
                    let wanted = _mm256_set1_epi8(byte as i8);
                    low = _mm256_or_si256(low, _mm256_cmpeq_epi8(self.0, wanted));
                    high = _mm256_or_si256(high, _mm256_cmpeq_epi8(self.1, wanted));
                }
                u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
            }
        }

        #[inline(always)]
        fn with_bits(self, bits: u8) -> Self {
            // SAFETY: AVX2 is present.
            unsafe {
                let bits = _mm256_set1_epi8(bits as i8);
                Avx2(_mm256_or_si256(self.0, bits), _mm256_or_si256(self.1, bits))
            }
        }

        #[inline(always)]
        fn running_parity(bits: u64) -> u64 {
            // SAFETY: PCLMULQDQ is present.
            unsafe {
                _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_set_epi64x(0, bits as i64), _mm_set1_epi8(-1), 0)) as u64
            }
        }
    }
}
