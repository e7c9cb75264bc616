// Loads and stores of array operands. Elements are indexed in iteration order, and a thread
// processes N consecutive elements at a time, starting at a multiple of N.

// A kernel's only argument is an array of words. Scalars are passed as pointers too, because the
// compiler assumes that an address is in global memory only if its parameter has a pointer type.
using Word = char*;
template <int COUNT> struct Words {
    Word word[COUNT];
};

template <class T, int N> struct Pack {
    T lane[N];
    DEVICE T& operator[](int k) { return lane[k]; }
};

// The type that moves SIZE aligned bytes in one instruction.
template <int SIZE> struct alignas(SIZE) Chunk { uint32 part[SIZE / 4]; };
template <> struct Chunk<2> { uint16 part; };
template <> struct Chunk<1> { uint8 part; };

// N elements from one load. They stay packed until used, since unpacking stalls on the load.
template <class T, int N> struct PackedElements {
    Chunk<N * sizeof(T)> chunk;

    DEVICE T operator[](int k) const {
        if constexpr (sizeof(T) > 1 || N < 4) return bits_as<Pack<T, N>>(chunk).lane[k];
        else return int32(chunk.part[k / 4] << (24 - k % 4 * 8)) >> 24;  // one instruction
    }
};

template <class T> DEVICE void write_aligned(char* address, const T& value) {
    store_value(address, bits_as<Chunk<sizeof(T)>>(value));
}

enum Mode {
    VECTOR,  // the N elements are contiguous, and aligned to their total size
    BROADCAST,  // the N elements have the same address (stride 0)
    STRIDED,  // any other strides
    UNALIGNED,  // single elements are not aligned, and are copied byte by byte
};

// An array operand. FIXED_ROW_LENGTH is the length of the innermost axis if the kernel is
// specialized for that length, or else 0.
template <class T, Mode MODE, int AXIS_COUNT, int FIXED_ROW_LENGTH, class Index> struct Array {
    static constexpr int PIECE_COUNT = MODE == UNALIGNED ? sizeof(T) : 1;
    using Piece = Chunk<sizeof(T) / PIECE_COUNT>;

    char* data;
    Index lengths[AXIS_COUNT];
    int64 strides[AXIS_COUNT];

    // `words` holds the address, then the length and stride of each axis, innermost first.
    DEVICE explicit Array(const Word* words) : data(words[0]) {
#pragma unroll
        for (int axis = 0; axis < AXIS_COUNT; axis++) {
            lengths[axis] = bits_as<Index>(words[1 + 2 * axis]);
            strides[axis] = bits_as<int64>(words[2 + 2 * axis]);
        }
        if (FIXED_ROW_LENGTH) lengths[0] = FIXED_ROW_LENGTH;
        if (MODE == VECTOR) strides[0] = sizeof(T);
        if (MODE == BROADCAST) strides[0] = 0;
    }

    DEVICE char* address(Index i) const {
        int64 offset = 0;
#pragma unroll
        for (int axis = 0; axis < AXIS_COUNT - 1; axis++) {
            Index outer = i / lengths[axis];
            offset += int64(i - outer * lengths[axis]) * strides[axis];
            i = outer;
        }
        return data + (offset + int64(i) * strides[AXIS_COUNT - 1]);
    }

    DEVICE T get(Index i) const {
        Pack<Piece, PIECE_COUNT> element;
#pragma unroll
        for (int k = 0; k < PIECE_COUNT; k++) element.lane[k] = load_value<Piece>(address(i) + k);
        return bits_as<T>(element);
    }

    DEVICE void put(Index i, T value) const {
        auto element = bits_as<Pack<Piece, PIECE_COUNT>>(value);
#pragma unroll
        for (int k = 0; k < PIECE_COUNT; k++) store_value(address(i) + k, element.lane[k]);
    }

    template <int N> DEVICE auto load(Index i) const {
        if constexpr (MODE == VECTOR) {
            return PackedElements<T, N>{load_value<Chunk<N * sizeof(T)>>(address(i))};
        } else {
            Pack<T, N> pack;
#pragma unroll
            for (int k = 0; k < N; k++) pack.lane[k] = get(MODE == BROADCAST ? i : i + k);
            return pack;
        }
    }

    template <int N> DEVICE void store(Index i, const Pack<T, N>& pack) const {
        if constexpr (MODE == VECTOR) {
            write_aligned(address(i), pack);
        } else {
#pragma unroll
            for (int k = 0; k < N; k++) put(i + k, pack.lane[k]);
        }
    }
};

// Records the lowest element index at which a check fails. Reading first lets most threads skip the
// atomic operation.
DEVICE void record_failure(Word failure_indices, int check_index, uint64 index) {
    char* lowest_index = failure_indices + check_index * sizeof(uint64);
    if (index < load_value<uint64>(lowest_index)) atomicMin((uint64*)lowest_index, index);
}
