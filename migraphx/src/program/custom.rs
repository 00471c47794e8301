//! Registering an operator, and the callbacks through which MIGraphX uses it.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use migraphx_sys::{
    migraphx_argument_t, migraphx_arguments_t, migraphx_context_t, migraphx_shape_t,
    migraphx_shapes_t, migraphx_status,
};

use crate::error::{BoxError, Error, ErrorKind, Result, bail, ensure};
use crate::ffi::{c_string, call, create, get, registry};
use crate::value::{Argument, DataType, Operation, Shape, shape_handle};
use crate::workarounds::host_operation::Queue;

const NO_ROOM: &str = "it was not added by this crate's builder";

/// An operator that Rust code computes, on the host.
///
/// Once [registered](register_operation), it is added to a module by its name like any other. It
/// works on every target; on `gpu`, its inputs are copied from the device and its result back.
/// An error or a panic in either method fails the call that led there.
///
/// ```
/// use migraphx::{Argument, BoxError, CustomOperation, Shape};
///
/// struct Cube;
///
/// impl CustomOperation for Cube {
///     fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, BoxError> {
///         let [input] = inputs else { return Err("it takes one input".into()) };
///         Ok(Shape::new(input.data_type(), input.lengths())?)
///     }
///
///     fn compute(&self, inputs: &[Argument], output: &mut Argument) -> Result<(), BoxError> {
///         for (y, x) in output.as_mut_slice::<f32>()?.iter_mut().zip(inputs[0].to_vec::<f32>()?) {
///             *y = x * x * x;
///         }
///         Ok(())
///     }
/// }
///
/// migraphx::register_operation("cube", Cube)?;
/// # Ok::<(), migraphx::Error>(())
/// ```
#[doc(alias = "migraphx_experimental_custom_op_create")]
pub trait CustomOperation: Send + Sync + 'static {
    /// The shape of the result, which is in the standard layout. Compiling may change the strides
    /// of the inputs, and the answer must not depend on those.
    #[doc(alias = "migraphx_experimental_custom_op_set_compute_shape")]
    fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, BoxError>;

    /// Computes the result into `output`, which has the shape from `output_shape` and holds zeros.
    #[doc(alias = "migraphx_experimental_custom_op_set_compute")]
    fn compute(&self, inputs: &[Argument<'_>], output: &mut Argument<'_>) -> Result<(), BoxError>;
}

/// Never freed: MIGraphX cannot forget an operator, and keeps the pointer to its name.
pub(crate) struct Registered {
    name: CString,
    operation: Box<dyn CustomOperation>,
}

static REGISTERED: Mutex<BTreeMap<String, &Registered>> = Mutex::new(BTreeMap::new());

fn registered() -> MutexGuard<'static, BTreeMap<String, &'static Registered>> {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn find(name: &str) -> Option<&'static Registered> {
    registered().get(name).copied()
}

/// Makes `operation` known under `name` for the rest of the process.
///
/// The name is of letters, digits and `_`, and no operator has it yet. A saved program that uses the
/// operation loads only after it is registered.
///
/// # Errors
///
/// [`InvalidValue`](ErrorKind::InvalidValue) for any other name, and
/// [`NotSupported`](ErrorKind::NotSupported) from inside a custom operation.
#[doc(alias = "migraphx_experimental_custom_op_register")]
pub fn register_operation(name: &str, operation: impl CustomOperation) -> Result<()> {
    let is_plain = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(
        is_plain,
        InvalidValue,
        "the name of an operation is of letters, digits and `_`, unlike {name:?}"
    );
    let _tables = registry::write()?;
    match Operation::new(name).to_handle() {
        Ok(_) => bail!(InvalidValue, "the operator `{name}` exists already"),
        Err(unknown) if unknown.kind() == ErrorKind::InvalidProgram => {}
        Err(error) => return Err(error),
    }
    let registered = &*Box::leak(Box::new(Registered {
        name: c_string(name)?,
        operation: Box::new(operation),
    }));
    let (object, c_name) = (
        std::ptr::from_ref(registered).cast_mut().cast(),
        registered.name.as_ptr(),
    );
    // SAFETY: the object and its name live for ever, each callback expects that object, and no other
    // thread is using the table of operators.
    unsafe {
        let handle = create!(migraphx_experimental_custom_op_create(
            object,
            Some(share),
            Some(keep),
            c_name,
            c_name
        ))?;
        let raw = handle.as_raw();
        call!(migraphx_experimental_custom_op_set_compute(
            raw,
            Some(compute)
        ))?;
        call!(migraphx_experimental_custom_op_set_compute_shape(
            raw,
            Some(compute_shape)
        ))?;
        call!(migraphx_experimental_custom_op_set_output_alias(
            raw,
            Some(output_alias)
        ))?;
        call!(migraphx_experimental_custom_op_set_runs_on_offload_target(
            raw,
            Some(runs_on_device)
        ))?;
        call!(migraphx_experimental_custom_op_register(raw))?;
    }
    self::registered().insert(name.to_owned(), registered);
    Ok(())
}

impl Registered {
    fn output_shape(&self, inputs: &[Shape]) -> Result<Shape> {
        let shape = catch(|| self.operation.output_shape(inputs))
            .map_err(|reason| Error::new(ErrorKind::InvalidProgram, reason))?;
        ensure!(
            shape.is_standard(),
            InvalidProgram,
            "a custom operation's result has a standard layout, unlike {shape}"
        );
        Ok(shape)
    }

    /// A literal that the builder adds as a last input, and the callbacks hide. On `gpu` it becomes
    /// the device memory for the result, which the C API has no other way to own.
    ///
    /// MIGraphX merges equal literals, and allocations too, so each starts with a mark of its own.
    pub(crate) fn room(&self, inputs: &[Shape], instruction: usize) -> Result<Argument<'static>> {
        let mark = format!("room for the result of instruction {instruction}.");
        let bytes = self.output_shape(inputs)?.bytes().max(mark.len());
        let mut room = Argument::zeros(&Shape::new(DataType::U8, &[bytes])?)?;
        room.as_mut_slice()?[..mark.len()].copy_from_slice(mark.as_bytes());
        Ok(room)
    }

    fn compute(
        &self,
        inputs: &[Argument<'_>],
        shape: &Shape,
    ) -> Result<Argument<'static>, BoxError> {
        let mut output = Argument::zeros(shape)?;
        self.operation.compute(inputs, &mut output)?;
        if !shape.admits(output.shape()) {
            return Err(format!("its result must be {shape}, but it is {}", output.shape()).into());
        }
        Ok(output)
    }
}

fn catch<T>(work: impl FnOnce() -> Result<T, BoxError>) -> Result<T, String> {
    let work = AssertUnwindSafe(|| work().map_err(|error| error.to_string()));
    catch_unwind(work).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(panic.downcast_ref().copied());
        Err(format!(
            "it panicked: {}",
            text.unwrap_or("with no message")
        ))
    })
}

/// Runs a callback's work, and reports its failure as MIGraphX expects.
///
/// # Safety
///
/// `message` has room for `capacity` bytes.
unsafe fn report(
    message: *mut c_char,
    capacity: usize,
    work: impl FnOnce() -> Result<(), BoxError>,
) -> migraphx_status {
    let Err(reason) = catch(work) else {
        return migraphx_status::migraphx_status_success;
    };
    if let Some(room) = capacity.checked_sub(1) {
        let length = reason.len().min(room);
        // SAFETY: the text and its NUL fit.
        unsafe {
            message.copy_from_nonoverlapping(reason.as_ptr().cast(), length);
            message.add(length).write(0);
        }
    }
    migraphx_status::migraphx_status_unknown_error
}

unsafe extern "C" fn compute(
    out: migraphx_argument_t,
    object: *mut c_void,
    message: *mut c_char,
    capacity: usize,
    context: migraphx_context_t,
    shape: migraphx_shape_t,
    inputs: migraphx_arguments_t,
) -> migraphx_status {
    // SAFETY: MIGraphX passes the registered object, and handles that are live for this call. With
    // no queue the inputs are in host memory. `compute_shape` saw that the room holds the result.
    unsafe {
        report(message, capacity, || {
            let (registered, shape) = (&*object.cast::<Registered>(), Shape::from_raw(shape)?);
            let count = get!(migraphx_arguments_size(inputs))?;
            let inputs = (0..count)
                .map(|index| get!(migraphx_arguments_get(inputs, index)))
                .collect::<Result<Vec<_>>>()?;
            let (&room, inputs) = inputs.split_last().ok_or(NO_ROOM)?;
            let result = match Queue::of(context, room)? {
                None => {
                    let inputs = inputs.iter().map(|&input| Argument::borrow_raw(input));
                    registered
                        .compute(&inputs.collect::<Result<Vec<_>>>()?, &shape)?
                        .to_handle(&shape)?
                }
                Some(queue) => {
                    let inputs = inputs.iter().map(|&input| queue.download(input));
                    let output =
                        registered.compute(&inputs.collect::<Result<Vec<_>>>()?, &shape)?;
                    queue.upload(&output, &shape, room)?
                }
            };
            Ok(call!(migraphx_argument_assign_to(out, result.as_raw()))?)
        })
    }
}

unsafe extern "C" fn compute_shape(
    out: migraphx_shape_t,
    object: *mut c_void,
    message: *mut c_char,
    capacity: usize,
    inputs: migraphx_shapes_t,
) -> migraphx_status {
    // SAFETY: MIGraphX passes the registered object, and handles that are live for this call.
    unsafe {
        report(message, capacity, || {
            let inputs = shape_handle::read_list(inputs)?;
            let (room, inputs) = inputs.split_last().ok_or(NO_ROOM)?;
            let shape = (*object.cast::<Registered>()).output_shape(inputs)?;
            if shape.bytes() > room.bytes() {
                return Err(format!("its result has grown to {shape} since it was added").into());
            }
            let shape = shape.to_handle()?;
            Ok(call!(migraphx_shape_assign_to(out, shape.as_raw()))?)
        })
    }
}

unsafe extern "C" fn output_alias(
    _: *mut usize,
    count: *mut usize,
    _: *mut c_void,
    _: *mut c_char,
    _: usize,
    _: migraphx_shapes_t,
) -> migraphx_status {
    // SAFETY: MIGraphX passes a place for the count. The result aliases no real input.
    unsafe { count.write(0) };
    migraphx_status::migraphx_status_success
}

unsafe extern "C" fn runs_on_device(
    out: *mut bool,
    _: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> migraphx_status {
    // SAFETY: MIGraphX passes a place for the answer.
    unsafe { out.write(false) };
    migraphx_status::migraphx_status_success
}

/// MIGraphX copies an operator for each instruction, and all copies share the one object.
unsafe extern "C" fn share(copy: *mut *mut c_void, object: *mut c_void) -> migraphx_status {
    // SAFETY: MIGraphX passes a place for the copy.
    unsafe { copy.write(object) };
    migraphx_status::migraphx_status_success
}

extern "C" fn keep(_: *mut c_void) -> migraphx_status {
    migraphx_status::migraphx_status_success
}
