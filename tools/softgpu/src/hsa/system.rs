//! Start-up and the properties of the runtime as a whole.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use super::abi::{Answer, INVALID, OK, Out, Status, give, unknown_attribute};
use super::types::*;
use crate::clock;
use crate::settings::SETTINGS;

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    // A bad setting is reported now, not at some later call.
    LazyLock::force(&SETTINGS);
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> Status {
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_status_string(_status: Status, text: Out<'_, *const c_char>) -> Status {
    give(text, c"the software GPU refused the call".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: hsa_system_info_t, answer: Answer) -> Status {
    match attribute {
        HSA_SYSTEM_INFO_VERSION_MAJOR | HSA_SYSTEM_INFO_VERSION_MINOR => answer.is(1u16),
        HSA_SYSTEM_INFO_TIMESTAMP => answer.is(clock::now()),
        HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY => answer.is(1_000_000_000u64),
        HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED
        | HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
        | HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED
        | HSA_AMD_SYSTEM_INFO_XNACK_ENABLED => answer.is(false),
        HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED => answer.is(true),
        _ => unknown_attribute("system", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_extension_supported(
    extension: u16,
    _major: u16,
    _minor: u16,
    supported: Out<'_, bool>,
) -> Status {
    give(supported, u32::from(extension) == HSA_EXTENSION_AMD_LOADER)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    _extension: u16,
    _agent: hsa_agent_t,
    _major: u16,
    _minor: u16,
    supported: Out<'_, bool>,
) -> Status {
    give(supported, false)
}

/// HIP uses just the first function of the loader's table. The others are left null.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    _major: u16,
    size: usize,
    table: *mut u8,
) -> Status {
    type QueryHostAddress = extern "C" fn(*const c_void, Out<'_, *const c_void>) -> Status;
    /// Code objects have one address for the host and the devices.
    extern "C" fn query_host_address(
        device: *const c_void,
        host: Out<'_, *const c_void>,
    ) -> Status {
        give(host, device)
    }

    if u32::from(extension) != HSA_EXTENSION_AMD_LOADER || size < size_of::<QueryHostAddress>() {
        return INVALID;
    }
    // SAFETY: the caller's table has `size` bytes and consists of function pointers.
    unsafe {
        table.write_bytes(0, size);
        table.cast::<QueryHostAddress>().write(query_host_address);
    }
    OK
}
