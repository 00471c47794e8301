//! comgr's disassembler, which HIP has already loaded, as our decoder.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;

use crate::arch::Arch;
use crate::fault::stop;
use crate::sync::lock;

type ReadMemory = unsafe extern "C" fn(u64, *mut u8, u64, &mut Request<'_>) -> u64;
type PrintText = unsafe extern "C" fn(*const c_char, &mut Request<'_>);
type PrintAddress = extern "C" fn(u64, &mut Request<'_>);
type Create =
    unsafe extern "C" fn(*const c_char, ReadMemory, PrintText, PrintAddress, &mut u64) -> c_int;
type Disassemble = unsafe extern "C" fn(u64, u64, &mut Request<'_>, &mut u64) -> c_int;

struct Request<'a> {
    bytes: &'a [u8],
    text: String,
}

struct Disassembler {
    info: u64,
    disassemble: Disassemble,
}

/// One for each architecture, made when it is first needed.
static DISASSEMBLERS: Mutex<[Option<Disassembler>; Arch::ALL.len()]> = Mutex::new([None, None]);

fn create(arch: Arch) -> Disassembler {
    let library = open_comgr();
    let symbol = |name: &CStr| {
        // SAFETY: the library is open and the name is a C string.
        let address = unsafe { libc::dlsym(library, name.as_ptr()) };
        if address.is_null() {
            stop(format_args!("libamd_comgr lacks {name:?}"))
        } else {
            address
        }
    };
    let mut info = 0;
    // SAFETY: the types and arguments are those of amd_comgr.h, and the library is never closed.
    let disassemble = unsafe {
        let create = std::mem::transmute::<*mut c_void, Create>(symbol(
            c"amd_comgr_create_disassembly_info",
        ));
        if create(
            arch.isa().as_ptr(),
            read_memory,
            print_text,
            print_address,
            &mut info,
        ) != 0
        {
            stop(format_args!(
                "libamd_comgr cannot disassemble {}",
                arch.name()
            ));
        }
        std::mem::transmute::<*mut c_void, Disassemble>(symbol(
            c"amd_comgr_disassemble_instruction",
        ))
    };
    Disassembler { info, disassemble }
}

/// Prefers the copy in the process, since two LLVMs in one process clash.
fn open_comgr() -> *mut c_void {
    for flags in [libc::RTLD_NOLOAD, 0] {
        for name in [c"libamd_comgr.so.3", c"libamd_comgr.so.2"] {
            // SAFETY: the name is a C string, and comgr's initialisers are harmless.
            let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) };
            if !library.is_null() {
                return library;
            }
        }
    }
    stop("libamd_comgr.so.3 is needed to decode kernels, and was not found")
}

unsafe extern "C" fn read_memory(
    from: u64,
    to: *mut u8,
    size: u64,
    request: &mut Request<'_>,
) -> u64 {
    let bytes = request.bytes.get(from as usize..).unwrap_or_default();
    let size = bytes.len().min(size as usize);
    // SAFETY: comgr has room for the size that it asked for.
    unsafe { to.copy_from(bytes.as_ptr(), size) };
    size as u64
}

unsafe extern "C" fn print_text(text: *const c_char, request: &mut Request<'_>) {
    // SAFETY: comgr passes a C string.
    request.text = unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .trim()
        .into();
}

extern "C" fn print_address(_address: u64, _request: &mut Request<'_>) {}

/// The text and the size of the instruction at the start of `bytes`.
pub(crate) fn disassemble(bytes: &[u8], arch: Arch) -> Option<(String, u64)> {
    let mut disassemblers = lock(&DISASSEMBLERS);
    let disassembler = disassemblers[arch as usize].get_or_insert_with(|| create(arch));
    let (mut request, mut size) = (
        Request {
            bytes,
            text: String::new(),
        },
        0,
    );
    // SAFETY: the lock gives us sole use of `info`, whose callbacks expect a `Request`.
    let status =
        unsafe { (disassembler.disassemble)(disassembler.info, 0, &mut request, &mut size) };
    (status == 0).then_some((request.text, size))
}
