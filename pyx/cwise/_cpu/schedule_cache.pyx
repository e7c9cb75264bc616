"""A direct-mapped, lock-free cache of compiled schedules.

A schedule leaves its slot while it runs, so it can hold the operands of that run, and two threads
never share one.

`_compiler/group_plan.pyx` defines schedule, and `_compiler/cache_key.pyx` builds the keys.
"""
cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF
from libcpp.atomic cimport atomic

cdef enum:
    CACHE_SLOT_COUNT = 512
    MAX_KEY_WORD_COUNT = 768  # a key has about three words per op

cdef atomic[void*] cache_slots[CACHE_SLOT_COUNT]


@cython.final
cdef class CompiledSchedule:
    """The compiled fusion groups for every graph that has this key."""


cdef CompiledSchedule acquire_schedule(vector[uint64_t]& key):
    """Take the schedule for `key` out of the cache. After a miss, its `groups` is None."""
    cdef CompiledSchedule schedule
    cdef uint64_t key_hash = 0, hash_multiplier = 0x9E3779B97F4A7C15ULL  # 2**64 / golden ratio
    cdef size_t i
    for i in range(key.size()):
        key_hash = (key_hash ^ key_hash >> 32 ^ key[i]) * hash_multiplier
    cdef size_t cache_index = (key_hash >> 40) % CACHE_SLOT_COUNT  # the high bits mix best
    cdef void* entry = cache_slots[cache_index].exchange(NULL)
    if entry:
        schedule = <CompiledSchedule>entry
        Py_DECREF(schedule)
        if schedule.key == key:
            return schedule
    schedule = CompiledSchedule.__new__(CompiledSchedule)
    schedule.key.swap(key)
    schedule.cache_index = cache_index
    return schedule


cdef void release_schedule(CompiledSchedule schedule) noexcept:
    """Put `schedule` into the cache unless it is too large, evicting the entry in its slot."""
    if schedule.key.size() <= MAX_KEY_WORD_COUNT:
        Py_INCREF(schedule)
        Py_XDECREF(<PyObject*>cache_slots[schedule.cache_index].exchange(<void*>schedule))
