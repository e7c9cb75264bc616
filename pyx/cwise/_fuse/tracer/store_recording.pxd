from cwise._fuse.tracer.lazy_array cimport LazyArray, Store
from cwise._ir.node cimport Node


cdef object replace_lazy_node(LazyArray target, Node node, object out)
cdef Store create_store(Node root, Node target, object result, Node mask)
cdef object create_complex_store(tuple parts, object target, object result, Node mask)
cdef object record_store(value, target)
