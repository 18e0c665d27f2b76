/* The opcodes that a checkpoint's pickle repeats for each tensor.

   formats/pickles/parser.py is the whole parser, and this works on its stack, marks and memo. At an
   opcode that is rare, cut short or in any way wrong, it stops with nothing changed. So the parser
   alone decides what is an error, and both give the same result. */

typedef struct {
    PyObject *stack, *marks, *memo, *persistent; /* lists */
    PyObject *globals;                           /* those met so far, by their two lines */
    PyObject *call, *reference;                  /* the classes Call and Persistent */
    Py_ssize_t large;                            /* strings of this size stay in the file */
    PyObject *seen;                              /* words and shapes, of which one copy will do */
} Unpickler;

/* Each step gives how many bytes it took after its opcode, or LEFT for the parser to take it. */
#define LEFT (-1)

static uint64_t little_endian(const unsigned char *bytes, int width) {
    uint64_t number = 0;
    while (width--) number = number << 8 | bytes[width];
    return number;
}

static Py_ssize_t depth(Unpickler *u) { return PyList_GET_SIZE(u->stack); }

static PyObject *from_top(Unpickler *u, Py_ssize_t at) { return PyList_GET_ITEM(u->stack, depth(u) - at); }

/* Replaces the top `count` values by `made`, whose reference it takes over. */
static idx replace(Unpickler *u, Py_ssize_t count, PyObject *made, idx taken) {
    if (!made) return LEFT;
    if (!count) {
        int failed = PyList_Append(u->stack, made);
        Py_DECREF(made);
        return failed ? LEFT : taken;
    }
    PyList_SetItem(u->stack, depth(u) - count, made);
    return PyList_SetSlice(u->stack, depth(u) - count + 1, depth(u), NULL) ? LEFT : taken;
}

static PyObject *one_copy(Unpickler *u, PyObject *made) {
    if (!made) return NULL;
    PyObject *first = Py_XNewRef(PyDict_SetDefault(u->seen, made, made));
    Py_DECREF(made);
    return first;
}

static idx push_known(Unpickler *u, PyObject *known, idx taken) {
    return known ? replace(u, 0, Py_NewRef(known), taken) : LEFT;
}

static idx number(Unpickler *u, const unsigned char *at, idx room, int width) {
    if (room < width) return LEFT;
    return replace(u, 0, PyLong_FromLong((int32_t)little_endian(at, width)), width);
}

static idx string(Unpickler *u, const unsigned char *at, idx room, int width, int is_text) {
    if (room < width) return LEFT;
    uint64_t size = little_endian(at, width);
    if (size >= (uint64_t)u->large || (idx)size > room - width) return LEFT;
    const char *start = (const char *)at + width;
    PyObject *made = is_text ? PyUnicode_DecodeUTF8(start, size, "surrogateescape")
                             : PyBytes_FromStringAndSize(start, size);
    return replace(u, 0, is_text && size < 8 ? one_copy(u, made) : made, width + size);
}

static idx tuple(Unpickler *u, Py_ssize_t count) {
    if (count < 0 || count > depth(u)) return LEFT;
    PyObject *made = PyTuple_New(count);
    int is_shape = count > 0 && count < 8;
    for (Py_ssize_t i = 0; made && i < count; i++) {
        PyTuple_SET_ITEM(made, i, Py_NewRef(from_top(u, count - i)));
        is_shape &= PyLong_CheckExact(from_top(u, count - i));
    }
    return replace(u, count, is_shape ? one_copy(u, made) : made, 0);
}

static idx mark(Unpickler *u) {
    PyObject *place = PyLong_FromSsize_t(depth(u));
    int failed = !place || PyList_Append(u->marks, place);
    Py_XDECREF(place);
    return failed ? LEFT : 0;
}

static idx marked_tuple(Unpickler *u) {
    Py_ssize_t last = PyList_GET_SIZE(u->marks) - 1;
    if (last < 0 || tuple(u, depth(u) - PyLong_AsSsize_t(PyList_GET_ITEM(u->marks, last)))) return LEFT;
    return PyList_SetSlice(u->marks, last, last + 1, NULL) ? LEFT : 0;
}

/* Picklers count up from 0. With a `width` of 0, the opcode itself means the next place. */
static idx remember(Unpickler *u, const unsigned char *at, idx room, int width) {
    if (room < width || !depth(u)) return LEFT;
    if (width && little_endian(at, width) != (uint64_t)PyList_GET_SIZE(u->memo)) return LEFT;
    return PyList_Append(u->memo, from_top(u, 1)) ? LEFT : width;
}

static idx recall(Unpickler *u, const unsigned char *at, idx room, int width) {
    if (room < width) return LEFT;
    uint64_t place = little_endian(at, width);
    if (place >= (uint64_t)PyList_GET_SIZE(u->memo)) return LEFT;
    return push_known(u, PyList_GET_ITEM(u->memo, place), width);
}

static idx known_global(Unpickler *u, const unsigned char *at, idx room) {
    const unsigned char *end = memchr(at, '\n', room);
    if (end) end = memchr(end + 1, '\n', at + room - end - 1);
    PyObject *lines = end ? PyBytes_FromStringAndSize((const char *)at, end - at) : NULL;
    if (!lines) return LEFT;
    PyObject *known = PyDict_GetItemWithError(u->globals, lines);
    Py_DECREF(lines);
    return push_known(u, known, end + 1 - at);
}

static idx call(Unpickler *u) {
    if (depth(u) < 2) return LEFT;
    return replace(u, 2, PyObject_CallFunctionObjArgs(u->call, from_top(u, 2), from_top(u, 1), NULL), 0);
}

static idx build(Unpickler *u) {
    if (depth(u) < 2 || PyObject_SetAttrString(from_top(u, 2), "state", from_top(u, 1))) return LEFT;
    return replace(u, 2, Py_NewRef(from_top(u, 2)), 0);
}

static idx persistent(Unpickler *u) {
    if (!depth(u)) return LEFT;
    PyObject *made = PyObject_CallOneArg(u->reference, from_top(u, 1));
    if (made && PyList_Append(u->persistent, from_top(u, 1))) Py_CLEAR(made);
    return replace(u, 1, made, 0);
}

/* `room` bytes follow the opcode, from `at` on. */
static idx step(Unpickler *u, unsigned char opcode, const unsigned char *at, idx room) {
    switch (opcode) {
    case 'N': return push_known(u, Py_None, 0);
    case 0x88: return push_known(u, Py_True, 0);
    case 0x89: return push_known(u, Py_False, 0);
    case 'K': return number(u, at, room, 1);
    case 'M': return number(u, at, room, 2);
    case 'J': return number(u, at, room, 4);
    case 0x8c: return string(u, at, room, 1, 1);
    case 'X': return string(u, at, room, 4, 1);
    case 'C': return string(u, at, room, 1, 0);
    case 'B': return string(u, at, room, 4, 0);
    case 0x8e: return string(u, at, room, 8, 0);
    case '(': return mark(u);
    case 't': return marked_tuple(u);
    case ')': return tuple(u, 0);
    case 0x85: return tuple(u, 1);
    case 0x86: return tuple(u, 2);
    case 0x87: return tuple(u, 3);
    case ']': return replace(u, 0, PyList_New(0), 0);
    case '}': return replace(u, 0, PyDict_New(), 0);
    case 0x94: return remember(u, at, room, 0);
    case 'q': return remember(u, at, room, 1);
    case 'r': return remember(u, at, room, 4);
    case 'h': return recall(u, at, room, 1);
    case 'j': return recall(u, at, room, 4);
    case 'c': return known_global(u, at, room);
    case 'R': case 0x81: return call(u);
    case 'b': return build(u);
    case 'Q': return persistent(u);
    default: return LEFT;
    }
}

/* unpickle(data, the fields of Unpickler up to `large`) -> (bytes taken, opcodes taken). It holds the GIL. */
static PyObject *py_unpickle(PyObject *self, PyObject *args) {
    Unpickler u;
    const unsigned char *data;
    Py_ssize_t size, done = 0, steps = 0;
    if (!PyArg_ParseTuple(args, "y#O!O!O!O!O!OOn", &data, &size, &PyList_Type, &u.stack, &PyList_Type, &u.marks,
                          &PyList_Type, &u.memo, &PyList_Type, &u.persistent, &PyDict_Type, &u.globals,
                          &u.call, &u.reference, &u.large))
        return NULL;
    if (!(u.seen = PyDict_New())) return NULL;
    for (; done < size; steps++) {
        idx taken = step(&u, data[done], data + done + 1, size - done - 1);
        if (taken == LEFT) break;
        done += 1 + taken;
    }
    Py_DECREF(u.seen);
    if (PyErr_Occurred()) { /* the parser meets a fault of the file again, and says where it is */
        if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)) return NULL;
        PyErr_Clear();
    }
    return Py_BuildValue("nn", done, steps);
}
