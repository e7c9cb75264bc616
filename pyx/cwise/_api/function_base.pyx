"""The base class of ops and reductions: a vectorcall object that behaves like a function."""
from cwise._api.vectorcall cimport PyVectorcall_Call, enable_vectorcall


cdef class Function:
    cdef void initialize(self, str name, void* vectorcall) noexcept:
        self.name, self.vectorcall = name, vectorcall
        enable_vectorcall(self, &self.vectorcall)

    def __call__(self, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)

    def __get__(self, instance, owner):
        # `help` and `inspect` treat an object as a routine if it is a descriptor.
        return self

    def __reduce__(self):
        return self.name  # pickled by reference, as a global of its module

    def __repr__(self):
        return f"<cwise op {self.name}>"
