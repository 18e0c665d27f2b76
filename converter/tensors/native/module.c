/* converter.tensors._kernel. Whatever moves bytes releases the GIL. Python has a fallback for each. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>

#include "loops.h"
#include "files.h"
#include "pickles.h"

/* An array's layout. Its memory is held in `buffer`. */
typedef struct {
    Py_buffer buffer;
    char *start;
    int rank;
    idx size, shape[MAX_RANK], strides[MAX_RANK];
} View;

static int misfit(View *view) {
    PyBuffer_Release(&view->buffer);
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "the array does not fit its memory");
    return 0;
}

/* From a numpy array, or from a grid's (bytes, offset, shape, strides, item size). */
static int view_of(PyObject *object, View *view, int is_written) {
    if (!PyTuple_Check(object)) {
        Py_buffer *own = &view->buffer;
        if (PyObject_GetBuffer(object, own, is_written ? PyBUF_STRIDED : PyBUF_STRIDED_RO) < 0) return 0;
        if (own->ndim > MAX_RANK) return misfit(view);
        view->start = own->buf, view->rank = own->ndim, view->size = own->itemsize;
        for (int i = 0; i < own->ndim; i++) view->shape[i] = own->shape[i], view->strides[i] = own->strides[i];
        return 1;
    }
    PyObject *shape, *strides;
    Py_ssize_t offset, size;
    if (!PyArg_ParseTuple(object, is_written ? "w*nO!O!n" : "y*nO!O!n", &view->buffer, &offset,
                          &PyTuple_Type, &shape, &PyTuple_Type, &strides, &size))
        return 0;
    Py_ssize_t rank = PyTuple_GET_SIZE(shape);
    if (rank > MAX_RANK || rank != PyTuple_GET_SIZE(strides) || offset < 0 || size < 1 ||
        size > view->buffer.len - offset)
        return misfit(view);
    idx room = view->buffer.len - offset - size; /* after the first element */
    for (int i = 0; i < rank; i++) {
        view->shape[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, i));
        view->strides[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(strides, i));
        if (view->shape[i] < 1 || view->strides[i] < 0 ||
            (view->shape[i] > 1 && view->strides[i] > room / (view->shape[i] - 1)))
            return misfit(view);
        room -= (view->shape[i] - 1) * view->strides[i];
    }
    view->start = (char *)view->buffer.buf + offset, view->rank = (int)rank, view->size = size;
    return 1;
}

static PyObject *py_copy(PyObject *self, PyObject *args) {
    PyObject *target, *source;
    View to, from;
    if (!PyArg_ParseTuple(args, "OO", &target, &source) || !view_of(target, &to, 1)) return NULL;
    if (!view_of(source, &from, 0)) {
        PyBuffer_Release(&to.buffer);
        return NULL;
    }
    Axis axes[MAX_RANK + 2];
    int alike = to.rank == from.rank && to.size == from.size;
    for (int i = 0; alike && i < to.rank; i++) {
        alike = to.shape[i] == from.shape[i];
        axes[i] = (Axis){to.shape[i], to.strides[i], from.strides[i]};
    }
    if (alike) {
        Py_BEGIN_ALLOW_THREADS
        copy_strided(to.start, from.start, axes, to.rank, to.size);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&to.buffer);
    PyBuffer_Release(&from.buffer);
    if (!alike) return PyErr_Format(PyExc_ValueError, "the arrays differ in shape or item size");
    Py_RETURN_NONE;
}

/* cast(to, its type, from, its type) -> overflowed, or None where this CPU has no loop for it. */
static PyObject *py_cast(PyObject *self, PyObject *args) {
    Py_buffer to, from;
    const char *target_name, *source_name;
    int overflow = 0;
    if (!PyArg_ParseTuple(args, "w*sy*s", &to, &target_name, &from, &source_name)) return NULL;
    Float target = float_named(target_name), source = float_named(source_name);
    int is_known = target.size && source.size && strcmp(target_name, source_name) &&
                   to.len == from.len / source.size * target.size;
    if (is_known) {
        Py_BEGIN_ALLOW_THREADS
        overflow = cast_floats(to.buf, target, from.buf, source, from.len / source.size);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&to);
    PyBuffer_Release(&from);
    if (!is_known) Py_RETURN_NONE;
    return PyBool_FromLong(overflow);
}

/* Whether every read and write of `decode` stays inside its buffer. */
static int holds_codes(const Coded *coded, const Py_buffer *buffers, idx size) {
    const Py_buffer *out = buffers, *codes = out + 1, *table = out + 2, *scales = out + 3, *zeros = out + 4, *groups = out + 5;
    if (out->len != coded->rows * coded->columns * size || codes->len != coded->rows * coded->row_bytes ||
        table->len < 4 * coded->levels || (zeros->buf && zeros->len != scales->len))
        return 0;
    if (!groups->buf) return coded->row_scales > (coded->columns - 1) / coded->width;
    if (groups->len != 4 * coded->columns) return 0;
    for (idx i = 0; i < coded->columns; i++)
        if (coded->groups[i] < 0 || coded->groups[i] >= coded->row_scales) return 0;
    return 1;
}

/* decode(out, its type, rows, the fields of kernel.Coded) -> overflowed, or None as for `cast`. */
static PyObject *py_decode(PyObject *self, PyObject *args) {
    Py_buffer buffers[6] = {0};
    PyObject *optional[2];
    const char *name;
    Coded coded;
    if (!PyArg_ParseTuple(args, "w*sny*ipy*y*OOn", buffers, &name, &coded.rows, buffers + 1, &coded.bits,
                          &coded.high_first, buffers + 2, buffers + 3, optional, optional + 1, &coded.width))
        return NULL;
    Float target = float_named(name);
    int overflow = 0, fits = coded.rows > 0 && coded.width > 0 && (coded.bits == 4 || coded.bits == 8);
    for (int i = 0; fits && i < 2; i++)
        fits = optional[i] == Py_None || PyObject_GetBuffer(optional[i], buffers + 4 + i, PyBUF_SIMPLE) == 0;
    if (fits && target.size) {
        coded.codes = buffers[1].buf, coded.table = buffers[2].buf, coded.scales = buffers[3].buf;
        coded.levels = coded.bits == 4 || buffers[2].len == 4 * FEW ? FEW : 256;
        coded.zeros = buffers[4].buf, coded.groups = buffers[5].buf;
        coded.columns = buffers[0].len / target.size / coded.rows;
        coded.row_bytes = (coded.columns * coded.bits + 7) / 8, coded.row_scales = buffers[3].len / 4 / coded.rows;
        fits = holds_codes(&coded, buffers, target.size);
    }
    if (fits && target.size) {
        Py_BEGIN_ALLOW_THREADS
        overflow = decode(buffers[0].buf, target, &coded);
        Py_END_ALLOW_THREADS
    }
    for (int i = 0; i < 6; i++) PyBuffer_Release(buffers + i);
    if (!fits) return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "the codes do not fit their scales");
    if (!target.size) Py_RETURN_NONE;
    if (overflow < 0) return PyErr_NoMemory();
    return PyBool_FromLong(overflow);
}

/* decode_blocks(out, its type, blocks, their type) -> overflowed, or None as for `cast`. */
static PyObject *py_decode_blocks(PyObject *self, PyObject *args) {
    Py_buffer out, blocks;
    const char *target_name, *type_name;
    int overflow = 0;
    if (!PyArg_ParseTuple(args, "w*sy*s", &out, &target_name, &blocks, &type_name)) return NULL;
    Float target = float_named(target_name);
    const BlockType *type = block_type_named(type_name);
    int is_known = target.size && type && out.len == blocks.len / type->size * type->width * target.size;
    if (is_known) {
        Py_BEGIN_ALLOW_THREADS
        overflow = decode_blocks(out.buf, target, blocks.buf, *type, out.len / target.size);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&out);
    PyBuffer_Release(&blocks);
    if (!is_known) Py_RETURN_NONE;
    return PyBool_FromLong(overflow);
}

/* gather(fd, offset, stride, run, out) -> whether the file held every piece. */
static PyObject *py_gather(PyObject *self, PyObject *args) {
    int fd, failure = 0;
    long long offset, stride;
    Py_ssize_t run, done = 0;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "iLLnw*", &fd, &offset, &stride, &run, &out)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    while (run > 0 && done < out.len) {
        idx within = done % run, wanted = Py_MIN(Py_MIN(run - within, out.len - done), 1 << 30);
        idx got = read_at(fd, (char *)out.buf + done, wanted, offset + done / run * stride + within);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) failure = errno;
        if (got <= 0) break;
        done += got;
    }
    Py_END_ALLOW_THREADS
    int whole = done == out.len;
    PyBuffer_Release(&out);
    if (!failure) return PyBool_FromLong(whole);
    errno = failure;
    return PyErr_SetFromErrno(PyExc_OSError);
}

/* write(fd, offset, data, step): all of it, in pieces that end on multiples of `step`. */
static PyObject *py_write(PyObject *self, PyObject *args) {
    int fd, failure = 0;
    long long offset;
    Py_ssize_t step, done = 0;
    Py_buffer data;
    if (!PyArg_ParseTuple(args, "iLy*n", &fd, &offset, &data, &step)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    if (step < 1 || offset < 0) failure = EINVAL;
    while (!failure && done < data.len) {
        idx wanted = (idx)Py_MIN(step - (offset + done) % step, data.len - done);
        idx count = write_at(fd, (char *)data.buf + done, wanted, offset + done);
        if (count > 0) done += count;
        else if (!count || errno != EINTR) failure = count ? errno : EIO;
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&data);
    if (!failure) Py_RETURN_NONE;
    errno = failure;
    return PyErr_SetFromErrno(PyExc_OSError);
}

/* crc32c(data) -> the checksum, or None where this CPU has no loop for it. */
static PyObject *py_crc32c(PyObject *self, PyObject *bytes) {
#ifdef X86
    if (use_simd) {
        Py_buffer data;
        uint32_t sum;
        if (PyObject_GetBuffer(bytes, &data, PyBUF_SIMPLE) < 0) return NULL;
        Py_BEGIN_ALLOW_THREADS
        sum = crc32c(data.buf, data.len);
        Py_END_ALLOW_THREADS
        PyBuffer_Release(&data);
        return PyLong_FromUnsignedLong(sum);
    }
#endif
    Py_RETURN_NONE;
}

/* select(allow_simd) -> the name of the code path now in use. */
static PyObject *py_select(PyObject *self, PyObject *allow_simd) {
    return PyUnicode_FromString(select_loops(PyObject_IsTrue(allow_simd) == 1));
}

static PyMethodDef methods[] = {
    {"copy", py_copy, METH_VARARGS, NULL},
    {"cast", py_cast, METH_VARARGS, NULL},
    {"decode", py_decode, METH_VARARGS, NULL},
    {"decode_blocks", py_decode_blocks, METH_VARARGS, NULL},
    {"crc32c", py_crc32c, METH_O, NULL},
    {"gather", py_gather, METH_VARARGS, NULL},
    {"write", py_write, METH_VARARGS, NULL},
    {"unpickle", py_unpickle, METH_VARARGS, NULL},
    {"select", py_select, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", NULL, -1, methods};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModule_Create(&module); }
