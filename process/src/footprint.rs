//! Keeps a long-running process from holding the code that only started it.

/// Unmaps the executable's code and constants; what is still used comes back from the page cache. The kernel maps
/// many pages around each one that is touched, so starting up leaves megabytes of an executable this large resident.
pub fn release_code_pages() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        let (start, end) = (&raw const __executable_start, &raw const etext);
        // SAFETY: the linker puts only read-only parts of the file between these, so no content is lost.
        unsafe { libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_DONTNEED) };
    }
}
