#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    twins::values::check_time(&text);
    twins::values::check_number(&text);
});
