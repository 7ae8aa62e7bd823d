#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    twins::lines::check_pagecounts(bytes);
    twins::lines::check_access_log(bytes);
});
