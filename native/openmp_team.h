// Wrappers of the OpenMP runtime, with single-thread fallbacks for a build without OpenMP.
#pragma once

#include <sys/types.h>

#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace cw {

#ifdef _OPENMP
constexpr bool has_openmp = true;
// Calls query() where it is written. A thread's first query has side effects in libomp, but Clang
// reorders the OpenMP queries as if they had none.
[[gnu::noinline]] inline int call_opaque(int (*query)()) {
    asm volatile("" : "+r"(query) : : "memory");
    return query();
}
inline int get_openmp_max_threads() { return call_opaque(omp_get_max_threads); }
inline int get_openmp_core_count() { return call_opaque(omp_get_num_procs); }
inline int get_team_size() { return omp_get_num_threads(); }
inline bool openmp_binds_threads() {
    return call_opaque([] { return int{omp_get_proc_bind() != omp_proc_bind_false}; });
}
// Stops the calling thread's idle workers from spinning: libgomp ends them, libomp lets them sleep.
inline bool park_workers() { return omp_pause_resource_all(omp_pause_soft) == 0; }
#else
constexpr bool has_openmp = false;
inline int get_openmp_max_threads() { return 1; }
inline int get_openmp_core_count() { return 1; }
inline int get_team_size() { return 1; }
inline bool openmp_binds_threads() { return false; }
inline bool park_workers() { return true; }
#endif

#ifdef KMP_VERSION_MAJOR
constexpr bool is_libgomp = false;
#else
constexpr bool is_libgomp = has_openmp;
#endif

// One thread's range of a job's work units, and its timings, on a cache line of its own.
struct alignas(64) WorkRange {
    std::atomic<ssize_t> next;  // the first unit that no thread has claimed
    std::atomic<int> has_started;
    ssize_t start, stop;
    double ns_per_unit;  // measured by the owning thread; 0 if it ran no units
    double queued_ns;  // the owning thread's recent wait in the run queue
};

// The calling thread's zero-initialized State. The argument only supplies the type.
template <class State>
inline State* get_thread_local(State*) {
    static thread_local State state;
    return &state;
}

}  // namespace cw
