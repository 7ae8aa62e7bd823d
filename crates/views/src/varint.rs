//! Zigzag varints: seven bits a byte, low bits first, the sign in the lowest. `web/page.js` reads them too.

pub(crate) fn push(bytes: &mut Vec<u8>, value: i64) {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

pub(crate) fn read(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(|bytes| {
        let zigzag = bytes.iter().rev().fold(0u64, |value, byte| value << 7 | u64::from(byte & 0x7f));
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    })
}
