#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    twins::json::check_lines(bytes);
    twins::json::check_documents(bytes);
});
