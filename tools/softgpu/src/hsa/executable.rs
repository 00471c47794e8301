//! Executables: the code objects that HIP loads, and their symbols.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Mutex};

use super::abi::{Answer, OK, Out, Status, array, give, unknown_attribute, visit};
use super::agent::Agent;
use super::code_object::{CodeObject, Symbol};
use super::types::*;
use crate::arch::Arch;
use crate::interpreter::Kernel;
use crate::sync::lock;

/// The loaded kernels, by the address of the descriptor.
static KERNELS: Mutex<BTreeMap<u64, Arc<Kernel>>> = Mutex::new(BTreeMap::new());

pub(crate) fn find_kernel(descriptor: u64) -> Option<Arc<Kernel>> {
    lock(&KERNELS).get(&descriptor).cloned()
}

/// What an `hsa_code_object_reader_t` points to. It is a copy, which aligns the ELF structures.
struct Reader(Vec<u8>);

/// What an `hsa_executable_t` points to. HIP builds one on a single thread, then only reads it.
#[derive(Default)]
struct Executable {
    externals: HashMap<String, u64>,
    objects: Vec<CodeObject>,
}

impl Executable {
    fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.objects.iter().flat_map(|object| &object.symbols)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_code_object_reader_create_from_memory(
    bytes: *const u8,
    size: usize,
    reader: Out<'_, Box<Reader>>,
) -> Status {
    // SAFETY: the caller passes `size` bytes.
    give(
        reader,
        Box::new(Reader(unsafe { array(bytes, size) }.to_vec())),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(_reader: Option<Box<Reader>>) -> Status {
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    _profile: hsa_profile_t,
    _rounding: u32,
    _options: *const c_char,
    executable: Out<'_, Box<Executable>>,
) -> Status {
    give(executable, Box::default())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: Option<Box<Executable>>) -> Status {
    let mut kernels = lock(&KERNELS);
    for symbol in executable
        .iter()
        .flat_map(|executable| executable.symbols())
    {
        kernels.remove(&symbol.address);
    }
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_agent_global_variable_define(
    executable: &mut Executable,
    _agent: hsa_agent_t,
    name: *const c_char,
    address: u64,
) -> Status {
    // SAFETY: the caller passes a C string.
    executable.externals.insert(
        unsafe { CStr::from_ptr(name) }.to_string_lossy().into(),
        address,
    );
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: &mut Executable,
    agent: Agent,
    reader: &Reader,
    _options: *const c_char,
    _loaded: *mut c_void,
) -> Status {
    match load(executable, &reader.0, agent.arch()) {
        Ok(()) => OK,
        Err(error) => {
            eprintln!("softgpu: cannot load a code object: {error}");
            HSA_STATUS_ERROR_INVALID_CODE_OBJECT
        }
    }
}

fn load(
    executable: &mut Executable,
    bytes: &[u8],
    arch: Arch,
) -> Result<(), Box<dyn std::error::Error>> {
    let object = CodeObject::load(bytes, arch, &executable.externals)?;
    let mut kernels = Vec::new();
    for symbol in &object.symbols {
        if let Some(name) = symbol.kernel_name() {
            let kernel = Kernel::new(name, object.code.clone(), symbol.address)
                .ok_or("a kernel descriptor is cut short")?;
            kernels.push((symbol.address, Arc::new(kernel)));
        }
    }
    lock(&KERNELS).extend(kernels);
    executable.objects.push(object);
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_get_symbol_by_name<'a>(
    executable: &'a Executable,
    name: *const c_char,
    _agent: *const hsa_agent_t,
    out: Out<'_, &'a Symbol>,
) -> Status {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let symbol = executable
        .symbols()
        .find(|symbol| symbol.name.as_bytes() == name);
    symbol.map_or(HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, |symbol| {
        give(out, symbol)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: &Executable,
    callback: extern "C" fn(&Executable, &Symbol, *mut c_void) -> Status,
    data: *mut c_void,
) -> Status {
    visit(executable.symbols(), |symbol| {
        callback(executable, symbol, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(
    symbol: &Symbol,
    attribute: hsa_executable_symbol_info_t,
    answer: Answer,
) -> Status {
    match attribute {
        HSA_EXECUTABLE_SYMBOL_INFO_TYPE if symbol.kernel_name().is_some() => {
            answer.is(HSA_SYMBOL_KIND_KERNEL)
        }
        HSA_EXECUTABLE_SYMBOL_INFO_TYPE => answer.is(HSA_SYMBOL_KIND_VARIABLE),
        HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH => answer.is(symbol.name.len() as u32),
        HSA_EXECUTABLE_SYMBOL_INFO_NAME => answer.bytes(symbol.name.as_bytes()),
        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT | HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS => {
            answer.is(symbol.address)
        }
        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK => {
            answer.is(find_kernel(symbol.address).is_some_and(|kernel| kernel.has_dynamic_stack()))
        }
        HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE => answer.is(symbol.size as u32),
        HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST => answer.is(false),
        _ => unknown_attribute("symbol", attribute),
    }
}
