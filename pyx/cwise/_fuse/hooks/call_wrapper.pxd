from cwise._fuse.hooks.compiled_rules cimport CompiledFunctionRule


cdef object create_call_wrapper(object function, CompiledFunctionRule rule, object owner)
