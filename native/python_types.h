// Helpers for the parts of the CPython C API and of C++ that Cython cannot express.
#pragma once

#include <Python.h>

namespace cw {

// Enables the vectorcall protocol (PEP 590) on the type of `instance`. `field` is the member of
// `instance` that holds the function pointer.
inline void enable_vectorcall(PyObject* instance, void** field) {
    PyTypeObject* type = Py_TYPE(instance);
    type->tp_vectorcall_offset = (char*)field - (char*)instance;
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

// Creates a METH_FASTCALL built-in function bound to `self`, which the interpreter calls faster
// than other callables. Its PyMethodDef is never freed.
inline PyObject* create_builtin(void* function, PyObject* self) {
    auto definition = new PyMethodDef{"hook", (PyCFunction)function, METH_FASTCALL, nullptr};
    return PyCFunction_New(definition, self);
}

// Reserves an index in the `co_extra` field of code objects. The PyObject stored there is released
// when its code object is freed.
inline Py_ssize_t request_code_extra_index() {
    return PyUnstable_Eval_RequestCodeExtraIndex([](void* value) { Py_XDECREF((PyObject*)value); });
}

// Whether a tool has replaced the interpreter's frame evaluation function (PEP 523).
inline bool has_frame_evaluation_hook() {
    auto evaluate_frame = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    return evaluate_frame != _PyEval_EvalFrameDefault;
}

// Whether only the interpreter's operand stack refers to `value`, so that no code can see it change.
inline bool is_temporary(PyObject* value) {
#if PY_VERSION_HEX >= 0x030E0000
    return Py_REFCNT(value) == 1 && PyUnstable_Object_IsUniqueReferencedTemporary(value);
#else
    return false;
#endif
}

// Returns the calling thread's zero-initialized instance of T. The argument only selects T.
template <typename T>
inline T* per_thread(T*) {
    static thread_local T state;
    return &state;
}

// Whether the type of `value` uses the default attribute access, without an override such as
// `__getattr__` or `__setattr__`.
inline bool has_generic_getattr(PyObject* value) {
    return Py_TYPE(value)->tp_getattro == PyObject_GenericGetAttr;
}

inline bool has_generic_setattr(PyObject* value) {
    return Py_TYPE(value)->tp_setattro == PyObject_GenericSetAttr;
}

inline bool is_descriptor(PyObject* value) {
    return Py_TYPE(value)->tp_descr_get || Py_TYPE(value)->tp_descr_set;
}

}  // namespace cw
