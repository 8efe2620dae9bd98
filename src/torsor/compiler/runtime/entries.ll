; The CPython builtins through which kernels and loops are entered. All are METH_FASTCALL, and the first has keywords.
; entries.py fills in the words that start with a dollar sign, and binds the symbols declared here.

%Object = type { [$object_header_words x ptr], ptr }  ; ..., type
%Array = type { %Object, ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags
%Float = type { %Object, double }  ; Python's, and NumPy's float64, which derives from it
%Dtype = type { %Object, ptr, i8, i8, i8, i8, i32 }  ; scalar type, kind, letter, byte order, unused, number

; What `call` knows of a kernel: how many arguments and results it has, whether the results form a tuple, its rows
; functions for one state and for a batch, or null, and the most rows that are not worth sharing among threads. Then
; comes the shape of each argument and each result, as a rank followed by that many lengths.
%Signature = type { i64, i64, i64, ptr, ptr, i64, i64 }

; What `enter` knows of a loop: its address, how many words are bound, how many arguments follow those, whether it has a
; result, whether it runs without the GIL, and the bound words. Then comes an `Operand` for each argument and the result.
%Loop = type { ptr, i64, i64, i64, i64, [8 x i64], i64 }
; The rows of the shape that an array may have in its place, or −1 for an int. The shape's size, and the shape.
%Operand = type { i64, i64, i64 }

@None = external global i8
@ndarray = external global i8
@float64 = external global i8
@float = external global i8
@float64_scalar = external global i8

declare ptr @PyArray_NewFromDescr(ptr, ptr, i32, ptr, ptr, ptr, i32, ptr)
declare ptr @PyArray_Return(ptr)
declare ptr @PyBytes_AsString(ptr)
declare i32 @PyErr_BadArgument()
declare ptr @PyErr_Occurred()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyList_GetItem(ptr, i64)
declare i64 @PyLong_AsLongLong(ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare ptr @PyTuple_New(i64)
declare i32 @PyTuple_SetItem(ptr, i64, ptr)
declare void @Py_DecRef(ptr)
declare void @Py_IncRef(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; For exactly an ndarray of native float64, aligned and contiguous: 0 if it has this shape, and n if it has n rows of
; it. Otherwise −1. The dtype is judged by its number and byte order, since an unpickled array's is another object.
define internal i64 @rows_of(ptr %object, ptr %shape) alwaysinline nounwind {
entry:
  %type.at = getelementptr %Object, ptr %object, i64 0, i32 1
  %type = load ptr, ptr %type.at
  %is_array = icmp eq ptr %type, @ndarray
  br i1 %is_array, label %layout, label %no
layout:
  %dtype.at = getelementptr %Array, ptr %object, i64 0, i32 6
  %dtype = load ptr, ptr %dtype.at
  %number.at = getelementptr %Dtype, ptr %dtype, i64 0, i32 6
  %number = load i32, ptr %number.at
  %is_double = icmp eq i32 %number, $float64_number
  %order.at = getelementptr %Dtype, ptr %dtype, i64 0, i32 4
  %order = load i8, ptr %order.at
  %is_native = icmp ne i8 %order, $foreign_byte_order
  %flags.at = getelementptr %Array, ptr %object, i64 0, i32 7
  %flags = load i32, ptr %flags.at
  %wanted = and i32 %flags, $contiguous_and_aligned
  %is_plain = icmp eq i32 %wanted, $contiguous_and_aligned
  %rank.at = getelementptr %Array, ptr %object, i64 0, i32 2
  %rank.short = load i32, ptr %rank.at
  %rank = sext i32 %rank.short to i64
  %wanted_rank = load i64, ptr %shape
  %extra = sub i64 %rank, %wanted_rank
  %has_rank = icmp ule i64 %extra, 1
  %has_dtype = and i1 %is_double, %is_native
  %has_layout = and i1 %is_plain, %has_rank
  %so_far = and i1 %has_dtype, %has_layout
  %lengths.at = getelementptr %Array, ptr %object, i64 0, i32 3
  %lengths = load ptr, ptr %lengths.at
  br i1 %so_far, label %axes, label %no
axes:
  %axis = phi i64 [0, %layout], [%next, %length]
  %finished = icmp eq i64 %axis, %wanted_rank
  br i1 %finished, label %yes, label %length
length:
  %next = add i64 %axis, 1
  %place = add i64 %axis, %extra
  %given.at = getelementptr i64, ptr %lengths, i64 %place
  %given = load i64, ptr %given.at
  %needed.at = getelementptr i64, ptr %shape, i64 %next
  %needed = load i64, ptr %needed.at
  %same = icmp eq i64 %given, %needed
  br i1 %same, label %axes, label %no
yes:
  %is_one = icmp eq i64 %extra, 0
  br i1 %is_one, label %one, label %batch
one:
  ret i64 0
batch:
  %rows = load i64, ptr %lengths
  %is_empty = icmp eq i64 %rows, 0
  %answer = select i1 %is_empty, i64 -1, i64 %rows
  ret i64 %answer
no:
  ret i64 -1
}

; The bytes from one row of an array to the next.
define internal i64 @stride_of(ptr %array) alwaysinline nounwind {
  %steps.at = getelementptr %Array, ptr %array, i64 0, i32 4
  %steps = load ptr, ptr %steps.at
  %stride = load i64, ptr %steps
  ret i64 %stride
}

; A new array of that many rows of a shape, or for 0, of the shape itself.
define internal ptr @allocate(ptr %shape, i64 %rows) alwaysinline nounwind {
entry:
  %rank = load i64, ptr %shape
  %lengths = getelementptr i64, ptr %shape, i64 1
  %is_one = icmp eq i64 %rows, 0
  br i1 %is_one, label %make, label %batch
batch:
  %more = add i64 %rank, 1
  %longer = alloca i64, i64 %more
  %bytes = mul i64 %more, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %longer, ptr %shape, i64 %bytes, i1 false)
  store i64 %rows, ptr %longer
  br label %make
make:
  %axes.long = phi i64 [%rank, %entry], [%more, %batch]
  %sizes = phi ptr [%lengths, %entry], [%longer, %batch]
  %axes = trunc i64 %axes.long to i32
  call void @Py_IncRef(ptr @float64)  ; The new array takes this reference.
  %array = call ptr @PyArray_NewFromDescr(ptr @ndarray, ptr @float64, i32 %axes, ptr %sizes, ptr null, ptr null, i32 0, ptr null)
  ret ptr %array
}

; Whether an object is a plain number, where the shape has no axes.
define internal i1 @is_number(ptr %object, ptr %shape) alwaysinline nounwind {
  %type.at = getelementptr %Object, ptr %object, i64 0, i32 1
  %type = load ptr, ptr %type.at
  %is_pythons = icmp eq ptr %type, @float
  %is_numpys = icmp eq ptr %type, @float64_scalar
  %is_float = or i1 %is_pythons, %is_numpys
  %rank = load i64, ptr %shape
  %has_no_axes = icmp eq i64 %rank, 0
  %answer = and i1 %is_float, %has_no_axes
  ret i1 %answer
}

; The shape that follows this one in a signature.
define internal ptr @next_shape(ptr %shape) alwaysinline nounwind {
  %rank = load i64, ptr %shape
  %words = add i64 %rank, 1
  %next = getelementptr i64, ptr %shape, i64 %words
  ret ptr %next
}

define internal ptr @item(ptr %list, i64 %index) alwaysinline nounwind {
  %at = getelementptr ptr, ptr %list, i64 %index
  %item = load ptr, ptr %at
  ret ptr %item
}

; Enters an array in the two lists that a rows function takes, starting at a row.
define internal void @enlist(ptr %array, i64 %row, i64 %stride, ptr %arrays, ptr %strides, i64 %index) alwaysinline nounwind {
  %data.at = getelementptr %Array, ptr %array, i64 0, i32 1
  %data = load ptr, ptr %data.at
  %offset = mul i64 %row, %stride
  %first = getelementptr i8, ptr %data, i64 %offset
  %first.at = getelementptr ptr, ptr %arrays, i64 %index
  store ptr %first, ptr %first.at
  %stride.at = getelementptr i64, ptr %strides, i64 %index
  store i64 %stride, ptr %stride.at
  ret void
}

define internal void @release(ptr %objects, i64 %count) alwaysinline nounwind {
entry:
  br label %each
each:
  %index = phi i64 [0, %entry], [%next, %one]
  %finished = icmp eq i64 %index, %count
  br i1 %finished, label %done, label %one
one:
  %object = call ptr @item(ptr %objects, i64 %index)
  call void @Py_DecRef(ptr %object)
  %next = add i64 %index, 1
  br label %each
done:
  ret void
}

; Hands the results over to a tuple. Those with no axes become scalars, as NumPy's own do.
define internal ptr @pack(ptr %results, i64 %count) alwaysinline nounwind {
entry:
  %tuple = call ptr @PyTuple_New(i64 %count)
  %no_tuple = icmp eq ptr %tuple, null
  br i1 %no_tuple, label %failed, label %each
each:
  %index = phi i64 [0, %entry], [%next, %keep]
  %finished = icmp eq i64 %index, %count
  br i1 %finished, label %done, label %one
one:
  %next = add i64 %index, 1
  %array = call ptr @item(ptr %results, i64 %index)
  %value = call ptr @PyArray_Return(ptr %array)
  %no_value = icmp eq ptr %value, null
  br i1 %no_value, label %failed, label %keep
keep:
  call i32 @PyTuple_SetItem(ptr %tuple, i64 %index, ptr %value)
  br label %each
done:
  ret ptr %tuple
failed:
  %taken = phi i64 [0, %entry], [%next, %one]
  %rest = getelementptr ptr, ptr %results, i64 %taken
  %left = sub i64 %count, %taken
  call void @release(ptr %rest, i64 %left)
  call void @Py_DecRef(ptr %tuple)
  ret ptr null
}

; kernel(*arguments) for one state or a small batch. self is the list [signature as bytes, fallback]. Whatever is not
; plainly right goes to the fallback, in Python, to be converted or explained: other types, a refusal, no code yet.
define ptr @call(ptr %self, ptr %args, i64 %given, ptr %keywords) nounwind {
entry:
  %bytes = call ptr @PyList_GetItem(ptr %self, i64 0)
  %signature = call ptr @PyBytes_AsString(ptr %bytes)
  %arguments = load i64, ptr %signature
  %has_count = icmp eq i64 %given, %arguments
  %no_keywords = icmp eq ptr %keywords, null
  %is_plain = and i1 %has_count, %no_keywords
  br i1 %is_plain, label %start, label %fall_back
start:
  %count.at = getelementptr %Signature, ptr %signature, i64 0, i32 1
  %count = load i64, ptr %count.at
  %as_tuple.at = getelementptr %Signature, ptr %signature, i64 0, i32 2
  %as_tuple = load i64, ptr %as_tuple.at  ; Another thread may replace the signature once the GIL is released.
  %shapes = getelementptr %Signature, ptr %signature, i64 0, i32 6
  %total = add i64 %arguments, %count
  %arrays = alloca ptr, i64 %total
  %strides = alloca i64, i64 %total
  %results = alloca ptr, i64 %count
  br label %each_argument

each_argument:
  %index = phi i64 [0, %start], [%next_index, %accept]
  %shape = phi ptr [%shapes, %start], [%next_shape, %accept]
  %rows = phi i64 [0, %start], [%rows_now, %accept]
  %checked = icmp eq i64 %index, %arguments
  br i1 %checked, label %choose, label %check
check:
  %argument = call ptr @item(ptr %args, i64 %index)
  %own = call i64 @rows_of(ptr %argument, ptr %shape)
  switch i64 %own, label %batch [i64 0, label %array  i64 -1, label %other]
batch:
  %stride = call i64 @stride_of(ptr %argument)
  call void @enlist(ptr %argument, i64 0, i64 %stride, ptr %arrays, ptr %strides, i64 %index)
  %is_first = icmp eq i64 %rows, 0
  %is_same = icmp eq i64 %rows, %own
  %agrees = or i1 %is_first, %is_same
  br i1 %agrees, label %accept, label %fall_back
array:
  call void @enlist(ptr %argument, i64 0, i64 0, ptr %arrays, ptr %strides, i64 %index)
  br label %accept
other:
  %is_number = call i1 @is_number(ptr %argument, ptr %shape)
  br i1 %is_number, label %number, label %fall_back
number:
  %digits = getelementptr %Float, ptr %argument, i64 0, i32 1
  %digits.at = getelementptr ptr, ptr %arrays, i64 %index
  store ptr %digits, ptr %digits.at
  %stride.at = getelementptr i64, ptr %strides, i64 %index
  store i64 0, ptr %stride.at
  br label %accept
accept:
  %rows_now = phi i64 [%rows, %array], [%rows, %number], [%own, %batch]
  %next_index = add i64 %index, 1
  %next_shape = call ptr @next_shape(ptr %shape)
  br label %each_argument

choose:
  %is_batch = icmp ne i64 %rows, 0
  %functions = getelementptr %Signature, ptr %signature, i64 0, i32 3
  %which = zext i1 %is_batch to i64
  %function = call ptr @item(ptr %functions, i64 %which)
  %most.at = getelementptr %Signature, ptr %signature, i64 0, i32 5
  %most = load i64, ptr %most.at
  %has_code = icmp ne ptr %function, null
  %is_small = icmp ule i64 %rows, %most
  %can_run = and i1 %has_code, %is_small
  br i1 %can_run, label %each_result, label %fall_back

each_result:
  %made = phi i64 [0, %choose], [%next_made, %keep]
  %result_shape = phi ptr [%shape, %choose], [%next_result_shape, %keep]
  %ready = icmp eq i64 %made, %count
  br i1 %ready, label %run, label %allocate
allocate:
  %result = call ptr @allocate(ptr %result_shape, i64 %rows)
  %no_memory = icmp eq ptr %result, null
  br i1 %no_memory, label %failed, label %allocated
allocated:
  br i1 %is_batch, label %measure, label %keep
measure:
  %measured = call i64 @stride_of(ptr %result)
  br label %keep
keep:
  %result_stride = phi i64 [0, %allocated], [%measured, %measure]
  %result.at = getelementptr ptr, ptr %results, i64 %made
  store ptr %result, ptr %result.at
  %place = add i64 %arguments, %made
  call void @enlist(ptr %result, i64 0, i64 %result_stride, ptr %arrays, ptr %strides, i64 %place)
  %next_made = add i64 %made, 1
  %next_result_shape = call ptr @next_shape(ptr %result_shape)
  br label %each_result

run:
  br i1 %is_batch, label %run_batch, label %run_one
run_one:
  %status_of_one = call i64 %function(i64 1, ptr %arrays, ptr %strides)
  br label %judge
run_batch:
  %thread = call ptr @PyEval_SaveThread()
  %status_of_batch = call i64 %function(i64 %rows, ptr %arrays, ptr %strides)
  call void @PyEval_RestoreThread(ptr %thread)
  br label %judge
judge:
  %status = phi i64 [%status_of_one, %run_one], [%status_of_batch, %run_batch]
  %sound = icmp eq i64 %status, 0
  br i1 %sound, label %finish, label %refused
finish:
  %is_single = icmp eq i64 %as_tuple, 0
  br i1 %is_single, label %single, label %several
single:
  %only = load ptr, ptr %results
  %value = call ptr @PyArray_Return(ptr %only)
  ret ptr %value
several:
  %tuple = call ptr @pack(ptr %results, i64 %count)
  ret ptr %tuple

failed:
  call void @release(ptr %results, i64 %made)
  ret ptr null
refused:
  call void @release(ptr %results, i64 %count)
  br label %fall_back
fall_back:
  %fallback = call ptr @PyList_GetItem(ptr %self, i64 1)
  %answer = call ptr @PyObject_Vectorcall(ptr %fallback, ptr %args, i64 %given, ptr %keywords)
  ret ptr %answer
}

; launch(function, start, stop, *arrays) runs a rows function on rows start to stop without the GIL, and gives its
; status. It checks nothing: batches.py, its one caller, passes arrays whose first axis counts aligned, contiguous rows.
define ptr @launch(ptr %self, ptr %args, i64 %given) nounwind {
entry:
  %address.object = call ptr @item(ptr %args, i64 0)
  %address = call i64 @PyLong_AsLongLong(ptr %address.object)
  %start.object = call ptr @item(ptr %args, i64 1)
  %start = call i64 @PyLong_AsLongLong(ptr %start.object)
  %stop.object = call ptr @item(ptr %args, i64 2)
  %stop = call i64 @PyLong_AsLongLong(ptr %stop.object)
  %objects = getelementptr ptr, ptr %args, i64 3
  %total = sub i64 %given, 3
  %arrays = alloca ptr, i64 %total
  %strides = alloca i64, i64 %total
  br label %each
each:
  %index = phi i64 [0, %entry], [%next, %one]
  %finished = icmp eq i64 %index, %total
  br i1 %finished, label %run, label %one
one:
  %array = call ptr @item(ptr %objects, i64 %index)
  %stride = call i64 @stride_of(ptr %array)
  call void @enlist(ptr %array, i64 %start, i64 %stride, ptr %arrays, ptr %strides, i64 %index)
  %next = add i64 %index, 1
  br label %each
run:
  %function = inttoptr i64 %address to ptr
  %count = sub i64 %stop, %start
  %thread = call ptr @PyEval_SaveThread()
  %status = call i64 %function(i64 %count, ptr %arrays, ptr %strides)
  call void @PyEval_RestoreThread(ptr %thread)
  %answer = call ptr @PyLong_FromLongLong(i64 %status)
  ret ptr %answer
}

; Enters an array of that many numbers among a loop's words, as a buffer.
define internal void @put_buffer(ptr %array, i64 %length, ptr %word) alwaysinline nounwind {
  %data.at = getelementptr %Array, ptr %array, i64 0, i32 1
  %data = load ptr, ptr %data.at
  store ptr %data, ptr %word
  %length.at = getelementptr i64, ptr %word, i64 1
  store i64 %length, ptr %length.at
  ret void
}

; loop(*arguments), as loop_entries.py describes it. self is the list [signature as bytes, what must stay alive].
; Every loop is given eight words: in the C conventions, the caller removes those that the callee does not take.
define ptr @enter(ptr %self, ptr %args, i64 %given) nounwind {
entry:
  %words = alloca [8 x i64]
  %bytes = call ptr @PyList_GetItem(ptr %self, i64 0)
  %loop = call ptr @PyBytes_AsString(ptr %bytes)
  %bound.at = getelementptr %Loop, ptr %loop, i64 0, i32 1
  %bound = load i64, ptr %bound.at
  %arguments.at = getelementptr %Loop, ptr %loop, i64 0, i32 2
  %arguments = load i64, ptr %arguments.at
  %bound_words = getelementptr %Loop, ptr %loop, i64 0, i32 5
  call void @llvm.memcpy.p0.p0.i64(ptr %words, ptr %bound_words, i64 64, i1 false)
  %first_word = getelementptr i64, ptr %words, i64 %bound
  %operands = getelementptr %Loop, ptr %loop, i64 0, i32 6
  %has_count = icmp eq i64 %given, %arguments
  br i1 %has_count, label %each_argument, label %miscounted

each_argument:
  %index = phi i64 [0, %entry], [%next_index, %accept]
  %operand = phi ptr [%operands, %entry], [%next_operand, %accept]
  %word = phi ptr [%first_word, %entry], [%next_word, %accept]
  %size.at = getelementptr %Operand, ptr %operand, i64 0, i32 1
  %shape = getelementptr %Operand, ptr %operand, i64 0, i32 2
  %checked = icmp eq i64 %index, %arguments
  br i1 %checked, label %prepare, label %check
check:
  %argument = call ptr @item(ptr %args, i64 %index)
  %rows = load i64, ptr %operand
  %is_int = icmp eq i64 %rows, -1
  br i1 %is_int, label %int, label %array
int:
  %number = call i64 @PyLong_AsLongLong(ptr %argument)
  store i64 %number, ptr %word
  %may_be_error = icmp eq i64 %number, -1
  br i1 %may_be_error, label %doubt, label %accept
doubt:
  %error = call ptr @PyErr_Occurred()
  %is_sound = icmp eq ptr %error, null
  br i1 %is_sound, label %accept, label %failed
array:
  %own = call i64 @rows_of(ptr %argument, ptr %shape)
  %is_one = icmp eq i64 %own, 0
  %is_all = icmp eq i64 %own, %rows
  %fits = or i1 %is_one, %is_all
  br i1 %fits, label %buffer, label %declined
buffer:
  %size = load i64, ptr %size.at
  %copies = select i1 %is_one, i64 1, i64 %rows
  %length = mul i64 %size, %copies
  call void @put_buffer(ptr %argument, i64 %length, ptr %word)
  br label %accept
accept:
  %taken = phi i64 [1, %int], [1, %doubt], [2, %buffer]
  %next_word = getelementptr i64, ptr %word, i64 %taken
  %next_index = add i64 %index, 1
  %next_operand = call ptr @next_shape(ptr %shape)
  br label %each_argument

prepare:
  %has_result.at = getelementptr %Loop, ptr %loop, i64 0, i32 3
  %has_result.word = load i64, ptr %has_result.at
  %has_result = trunc i64 %has_result.word to i1
  br i1 %has_result, label %allocate, label %ready
allocate:
  %made = call ptr @allocate(ptr %shape, i64 0)
  %no_memory = icmp eq ptr %made, null
  br i1 %no_memory, label %failed, label %allocated
allocated:
  %result_size = load i64, ptr %size.at
  call void @put_buffer(ptr %made, i64 %result_size, ptr %word)
  %flags.at = getelementptr %Array, ptr %made, i64 0, i32 7
  %flags = load i32, ptr %flags.at
  %read_only = and i32 %flags, $all_but_writeable
  store i32 %read_only, ptr %flags.at
  br label %ready
ready:
  %result = phi ptr [null, %prepare], [%made, %allocated]
  %is_long.at = getelementptr %Loop, ptr %loop, i64 0, i32 4
  %is_long.word = load i64, ptr %is_long.at
  %is_long = trunc i64 %is_long.word to i1
  br i1 %is_long, label %release, label %run
release:
  %saved = call ptr @PyEval_SaveThread()
  br label %run
run:
  %thread = phi ptr [null, %ready], [%saved, %release]
  %function = load ptr, ptr %loop
  %all = load [8 x i64], ptr %words
  %w0 = extractvalue [8 x i64] %all, 0
  %w1 = extractvalue [8 x i64] %all, 1
  %w2 = extractvalue [8 x i64] %all, 2
  %w3 = extractvalue [8 x i64] %all, 3
  %w4 = extractvalue [8 x i64] %all, 4
  %w5 = extractvalue [8 x i64] %all, 5
  %w6 = extractvalue [8 x i64] %all, 6
  %w7 = extractvalue [8 x i64] %all, 7
  %status = call i64 %function(i64 %w0, i64 %w1, i64 %w2, i64 %w3, i64 %w4, i64 %w5, i64 %w6, i64 %w7)
  br i1 %is_long, label %acquire, label %finish
acquire:
  call void @PyEval_RestoreThread(ptr %thread)
  br label %finish
finish:
  br i1 %has_result, label %give_result, label %give_status
give_result:
  %value = call ptr @PyArray_Return(ptr %result)
  ret ptr %value
give_status:
  %answer = call ptr @PyLong_FromLongLong(i64 %status)
  ret ptr %answer

declined:
  call void @Py_IncRef(ptr @None)
  ret ptr @None
miscounted:
  call i32 @PyErr_BadArgument()
  br label %failed
failed:
  ret ptr null
}
