; The two CPython builtins through which every kernel is entered. Both are METH_FASTCALL, and the first has keywords.
; entries.py fills in the words that start with a dollar sign, and binds the symbols declared here.

%Object = type { [$object_header_words x ptr], ptr }  ; ..., type
%Array = type { %Object, ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags
%Float = type { %Object, double }  ; Python's, and NumPy's float64, which derives from it
%Dtype = type { %Object, ptr, i8, i8, i8, i8, i32 }  ; scalar type, kind, letter, byte order, unused, number

; What call_one knows of a kernel: its rows function, how many arguments and results it has, and whether the results
; form a tuple. Then comes the shape of each argument and each result, as a rank followed by that many lengths.
%Signature = type { ptr, i64, i64, i64, i64 }

@ndarray = external global i8
@float64 = external global i8
@float = external global i8
@float64_scalar = external global i8

declare ptr @PyArray_NewFromDescr(ptr, ptr, i32, ptr, ptr, ptr, i32, ptr)
declare ptr @PyArray_Return(ptr)
declare ptr @PyBytes_AsString(ptr)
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

; Whether an object is exactly an ndarray of native float64, aligned and contiguous, with this shape. The dtype is
; judged by its number and byte order, since an unpickled array's dtype is another object.
define internal i1 @fits(ptr %object, ptr %shape) nounwind {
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
  %has_rank = icmp eq i64 %rank, %wanted_rank
  %has_dtype = and i1 %is_double, %is_native
  %has_layout = and i1 %is_plain, %has_rank
  %so_far = and i1 %has_dtype, %has_layout
  %lengths.at = getelementptr %Array, ptr %object, i64 0, i32 3
  %lengths = load ptr, ptr %lengths.at
  br i1 %so_far, label %axes, label %no
axes:
  %axis = phi i64 [0, %layout], [%next, %length]
  %finished = icmp eq i64 %axis, %rank
  br i1 %finished, label %yes, label %length
length:
  %next = add i64 %axis, 1
  %given.at = getelementptr i64, ptr %lengths, i64 %axis
  %given = load i64, ptr %given.at
  %needed.at = getelementptr i64, ptr %shape, i64 %next
  %needed = load i64, ptr %needed.at
  %same = icmp eq i64 %given, %needed
  br i1 %same, label %axes, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; Whether an object is a plain number, where the shape has no axes.
define internal i1 @is_number(ptr %object, ptr %shape) nounwind {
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
define internal ptr @next_shape(ptr %shape) nounwind {
  %rank = load i64, ptr %shape
  %words = add i64 %rank, 1
  %next = getelementptr i64, ptr %shape, i64 %words
  ret ptr %next
}

define internal ptr @item(ptr %list, i64 %index) nounwind {
  %at = getelementptr ptr, ptr %list, i64 %index
  %item = load ptr, ptr %at
  ret ptr %item
}

; Enters an array in the two lists that a rows function takes, starting at a row.
define internal void @enlist(ptr %array, i64 %row, i64 %stride, ptr %arrays, ptr %strides, i64 %index) nounwind {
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

define internal void @release(ptr %objects, i64 %count) nounwind {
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
define internal ptr @pack(ptr %results, i64 %count) nounwind {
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

; kernel(*arguments) for one state. self is the list [signature as bytes, fallback]. Whatever is not plainly right
; goes to the fallback, in Python, to be converted or explained: other types, batches, a refusal, no code yet.
define ptr @call_one(ptr %self, ptr %args, i64 %given, ptr %keywords) nounwind {
entry:
  %bytes = call ptr @PyList_GetItem(ptr %self, i64 0)
  %signature = call ptr @PyBytes_AsString(ptr %bytes)
  %function = load ptr, ptr %signature
  %arguments.at = getelementptr %Signature, ptr %signature, i64 0, i32 1
  %arguments = load i64, ptr %arguments.at
  %has_count = icmp eq i64 %given, %arguments
  %no_keywords = icmp eq ptr %keywords, null
  %is_plain = and i1 %has_count, %no_keywords
  br i1 %is_plain, label %start, label %fall_back
start:
  %count.at = getelementptr %Signature, ptr %signature, i64 0, i32 2
  %count = load i64, ptr %count.at
  %shapes = getelementptr %Signature, ptr %signature, i64 0, i32 4
  %total = add i64 %arguments, %count
  %arrays = alloca ptr, i64 %total
  %strides = alloca i64, i64 %total
  %results = alloca ptr, i64 %count
  br label %each_argument

each_argument:
  %index = phi i64 [0, %start], [%next_index, %accept]
  %shape = phi ptr [%shapes, %start], [%next_shape, %accept]
  %checked = icmp eq i64 %index, %arguments
  br i1 %checked, label %each_result, label %check
check:
  %argument = call ptr @item(ptr %args, i64 %index)
  %fits = call i1 @fits(ptr %argument, ptr %shape)
  br i1 %fits, label %array, label %other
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
  %next_index = add i64 %index, 1
  %next_shape = call ptr @next_shape(ptr %shape)
  br label %each_argument

each_result:
  %made = phi i64 [0, %each_argument], [%next_made, %keep]
  %result_shape = phi ptr [%shape, %each_argument], [%next_result_shape, %keep]
  %ready = icmp eq i64 %made, %count
  br i1 %ready, label %run, label %allocate
allocate:
  %rank.long = load i64, ptr %result_shape
  %rank = trunc i64 %rank.long to i32
  %lengths = getelementptr i64, ptr %result_shape, i64 1
  call void @Py_IncRef(ptr @float64)  ; The new array takes this reference.
  %result = call ptr @PyArray_NewFromDescr(ptr @ndarray, ptr @float64, i32 %rank, ptr %lengths, ptr null, ptr null, i32 0, ptr null)
  %no_memory = icmp eq ptr %result, null
  br i1 %no_memory, label %failed, label %keep
keep:
  %result.at = getelementptr ptr, ptr %results, i64 %made
  store ptr %result, ptr %result.at
  %place = add i64 %arguments, %made
  call void @enlist(ptr %result, i64 0, i64 0, ptr %arrays, ptr %strides, i64 %place)
  %next_made = add i64 %made, 1
  %next_result_shape = call ptr @next_shape(ptr %result_shape)
  br label %each_result

run:
  %status = call i64 %function(i64 1, ptr %arrays, ptr %strides)
  %sound = icmp eq i64 %status, 0
  br i1 %sound, label %finish, label %refused
finish:
  %as_tuple.at = getelementptr %Signature, ptr %signature, i64 0, i32 3
  %as_tuple = load i64, ptr %as_tuple.at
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
  %steps.at = getelementptr %Array, ptr %array, i64 0, i32 4
  %steps = load ptr, ptr %steps.at
  %stride = load i64, ptr %steps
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
