;; The loops that look at every byte of a text file, 16 bytes at a time. `scan.ts` loads this.
(module
  ;; Powers of ten, then up to 64 KB of text, then the index. The caller places all else after those.
  (memory (export "memory") 6)
  (global $text (export "text") i32 (i32.const 256))
  ;; The address of each byte that ends a cell. Before the first lies that of the byte before the text.
  (global $index (export "index") i32 (i32.const 66048))
  ;; The indexed text has a doubled quote.
  (global $hasEscapes (export "hasEscapes") (mut i32) (i32.const 0))
  (global $quote (mut i32) (i32.const -1))

  (start $init)
  (func $init (local $at i32) (local $power f64)
    (i32.store (i32.sub (global.get $index) (i32.const 4)) (i32.sub (global.get $text) (i32.const 1)))
    (local.set $power (f64.const 1))
    (loop $powers
      (f64.store (local.get $at) (local.get $power))
      (local.set $power (f64.mul (local.get $power) (f64.const 10)))
      (br_if $powers (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 128)))))

  ;; Returns where the text ends, and clears what the last step of a loop reads beyond that.
  (func $endText (param $length i32) (result i32) (local $end i32)
    (memory.fill (local.tee $end (i32.add (global.get $text) (local.get $length))) (i32.const 0) (i32.const 80))
    (local.get $end))

  ;; Each LF, and each CR that no LF follows.
  (func (export "countLineBreaks") (param $length i32) (result i32)
    (local $at i32) (local $end i32) (local $count i32) (local $bytes v128) (local $lf v128) (local $cr v128)
    (local.set $end (call $endText (local.get $length)))
    (local.set $at (global.get $text))
    (local.set $lf (i8x16.splat (i32.const 10)))
    (local.set $cr (i8x16.splat (i32.const 13)))
    (loop $steps
      (local.set $bytes (v128.load (local.get $at)))
      (v128.or
        (i8x16.eq (local.get $bytes) (local.get $lf))
        (v128.andnot
          (i8x16.eq (local.get $bytes) (local.get $cr))
          (i8x16.eq (v128.load offset=1 (local.get $at)) (local.get $lf))))
      (local.set $count (i32.add (i32.popcnt (i8x16.bitmask)) (local.get $count)))
      (br_if $steps (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 16))) (local.get $end))))
    (local.get $count))

  ;; A bit for each of 64 bytes, set if it is one of the two.
  (func $bitsOf (param $at i32) (param $one v128) (param $other v128) (result i64)
    (local $bytes v128) (local $bits i64) (local $left i32)
    (local.set $left (i32.const 64))
    (loop $quarters
      (local.set $left (i32.sub (local.get $left) (i32.const 16)))
      (local.set $bytes (v128.load (i32.add (local.get $at) (local.get $left))))
      (v128.or (i8x16.eq (local.get $bytes) (local.get $one)) (i8x16.eq (local.get $bytes) (local.get $other)))
      (local.set $bits (i64.or (i64.extend_i32_u (i8x16.bitmask)) (i64.shl (local.get $bits) (i64.const 16))))
      (br_if $quarters (local.get $left)))
    (local.get $bits))

  ;; Indexes the delimiters and LFs that lie outside quotes, and returns their number. It stops at the first of:
  ;; a quote that is neither doubled nor at an end of its cell, a lone CR, the escaper within quotes, and, unless
  ;; `allowsBreaks`, an LF within quotes. `quote` and `escaper` may be -1.
  (func $indexCells
    (param $length i32) (param $delimiter i32) (param $quote i32) (param $escaper i32) (param $allowsBreaks i32)
    (result i32)
    (local $at i32) (local $end i32) (local $out i32) (local $next i32) (local $left i32)
    (local $bytes v128) (local $rare v128)
    (local $delimiterBytes v128) (local $quoteBytes v128) (local $lfBytes v128) (local $crBytes v128)
    (local $ends i64) (local $quotes i64) (local $lfs i64) (local $crs i64) (local $inside i64) (local $closing i64)
    (local $afterClosing i64) (local $wrong i64)
    ;; What the last byte of the step before was, as 0 or 1.
    (local $wasEnd i64) (local $wasInside i64) (local $wasClosing i64) (local $wasCr i64)
    (global.set $quote (local.get $quote))
    (global.set $hasEscapes (i32.const 0))
    (local.set $end (call $endText (local.get $length)))
    (local.set $at (global.get $text))
    (local.set $next (global.get $index))
    (local.set $delimiterBytes (i8x16.splat (local.get $delimiter)))
    (local.set $quoteBytes (i8x16.splat (local.get $quote)))
    (local.set $lfBytes (i8x16.splat (i32.const 10)))
    (local.set $crBytes (i8x16.splat (i32.const 13)))
    (local.set $wasEnd (i64.const 1))
    (loop $steps
      (local.set $rare (v128.const i64x2 0 0))
      (local.set $left (i32.const 64))
      (loop $quarters
        (local.set $left (i32.sub (local.get $left) (i32.const 16)))
        (local.set $bytes (v128.load (i32.add (local.get $at) (local.get $left))))
        (v128.or (i8x16.eq (local.get $bytes) (local.get $quoteBytes)) (i8x16.eq (local.get $bytes) (local.get $crBytes)))
        (local.set $rare (v128.or (local.get $rare)))
        (v128.or (i8x16.eq (local.get $bytes) (local.get $delimiterBytes)) (i8x16.eq (local.get $bytes) (local.get $lfBytes)))
        (local.set $ends (i64.or (i64.extend_i32_u (i8x16.bitmask)) (i64.shl (local.get $ends) (i64.const 16))))
        (br_if $quarters (local.get $left)))

      (if (i32.or
            (v128.any_true (local.get $rare))
            (i32.wrap_i64 (i64.or (local.get $wasInside) (i64.or (local.get $wasClosing) (local.get $wasCr)))))
        (then
          (local.set $lfs (call $bitsOf (local.get $at) (local.get $lfBytes) (local.get $lfBytes)))
          (local.set $crs (call $bitsOf (local.get $at) (local.get $crBytes) (local.get $crBytes)))
          (if (i32.ge_s (local.get $quote) (i32.const 0))
            (then (local.set $quotes (call $bitsOf (local.get $at) (local.get $quoteBytes) (local.get $quoteBytes)))))
          ;; A byte is inside if the quotes up to it are odd in number.
          (local.set $inside (i64.xor (local.get $quotes) (local.get $wasInside)))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 1))))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 2))))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 4))))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 8))))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 16))))
          (local.set $inside (i64.xor (local.get $inside) (i64.shl (local.get $inside) (i64.const 32))))
          (local.set $ends (i64.and (local.get $ends) (i64.xor (local.get $inside) (i64.const -1))))
          (local.set $closing (i64.and (local.get $quotes) (i64.xor (local.get $inside) (i64.const -1))))
          (local.set $afterClosing (i64.or (i64.shl (local.get $closing) (i64.const 1)) (local.get $wasClosing)))
          (if (i64.ne (i64.and (local.get $afterClosing) (local.get $quotes)) (i64.const 0))
            (then (global.set $hasEscapes (i32.const 1))))

          ;; A quote opens only after the end of a cell or a closing quote,
          (i64.or (local.get $afterClosing) (i64.or (i64.shl (local.get $ends) (i64.const 1)) (local.get $wasEnd)))
          (local.set $wrong (i64.and (i64.xor (i64.const -1)) (i64.and (local.get $quotes) (local.get $inside))))
          ;; and closes only before one of those, or a CR,
          (i64.xor (i64.or (local.get $ends) (i64.or (local.get $quotes) (local.get $crs))) (i64.const -1))
          (local.set $wrong (i64.or (i64.and (local.get $afterClosing)) (local.get $wrong)))
          ;; which an LF must follow.
          (i64.or (i64.shl (local.get $crs) (i64.const 1)) (local.get $wasCr))
          (local.set $wrong (i64.or (i64.and (i64.xor (local.get $lfs) (i64.const -1))) (local.get $wrong)))
          (select (i64.const 0) (local.get $lfs) (local.get $allowsBreaks))
          (if (result i64) (i32.lt_s (local.get $escaper) (i32.const 0))
            (then (i64.const 0))
            (else (call $bitsOf (local.get $at) (local.tee $bytes (i8x16.splat (local.get $escaper))) (local.get $bytes))))
          (local.set $wrong (i64.or (i64.and (i64.or) (local.get $inside)) (local.get $wrong)))
          (if (i64.ne (local.get $wrong) (i64.const 0))
            (then
              (local.set $end (local.get $at))
              (i64.sub (i64.shl (i64.const 1) (i64.ctz (local.get $wrong))) (i64.const 1))
              (local.set $ends (i64.and (local.get $ends)))))
          (local.set $wasInside (i64.shr_u (local.get $inside) (i64.const 63)))
          (local.set $wasClosing (i64.shr_u (local.get $closing) (i64.const 63)))
          (local.set $wasCr (i64.shr_u (local.get $crs) (i64.const 63)))))
      (local.set $wasEnd (i64.shr_u (local.get $ends) (i64.const 63)))

      ;; Four at a time, so that the branch is easier to predict. The next step overwrites those too many.
      (local.set $out (local.get $next))
      (local.set $next (i32.add (local.get $out) (i32.shl (i32.wrap_i64 (i64.popcnt (local.get $ends))) (i32.const 2))))
      (loop $bits
        (i32.store (local.get $out) (i32.add (local.get $at) (i32.wrap_i64 (i64.ctz (local.get $ends)))))
        (local.set $ends (i64.and (local.get $ends) (i64.sub (local.get $ends) (i64.const 1))))
        (i32.store offset=4 (local.get $out) (i32.add (local.get $at) (i32.wrap_i64 (i64.ctz (local.get $ends)))))
        (local.set $ends (i64.and (local.get $ends) (i64.sub (local.get $ends) (i64.const 1))))
        (i32.store offset=8 (local.get $out) (i32.add (local.get $at) (i32.wrap_i64 (i64.ctz (local.get $ends)))))
        (local.set $ends (i64.and (local.get $ends) (i64.sub (local.get $ends) (i64.const 1))))
        (i32.store offset=12 (local.get $out) (i32.add (local.get $at) (i32.wrap_i64 (i64.ctz (local.get $ends)))))
        (local.set $ends (i64.and (local.get $ends) (i64.sub (local.get $ends) (i64.const 1))))
        (br_if $bits (i32.lt_u (local.tee $out (i32.add (local.get $out) (i32.const 16))) (local.get $next))))
      (br_if $steps (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 64))) (local.get $end))))
    (i32.shr_u (i32.sub (local.get $next) (global.get $index)) (i32.const 2)))

  ;; The length of the whole rows, of any width and any number of lines, that the index reaches.
  (func (export "passRows")
    (param $length i32) (param $delimiter i32) (param $quote i32) (param $escaper i32) (result i32)
    (local $cell i32)
    (call $indexCells (local.get $length) (local.get $delimiter) (local.get $quote) (local.get $escaper) (i32.const 1))
    (local.set $cell (i32.add (i32.shl (i32.const 2)) (global.get $index)))
    (loop $cells
      (if (i32.ge_u (local.tee $cell (i32.sub (local.get $cell) (i32.const 4))) (global.get $index))
        (then (br_if $cells (i32.ne (i32.load8_u (i32.load (local.get $cell))) (i32.const 10))))))
    (i32.sub (i32.add (i32.load (local.get $cell)) (i32.const 1)) (global.get $text)))

  ;; How many rows at the start of the text are one line of `width` cells, and plainly not blank.
  (func (export "findRows")
    (param $length i32) (param $delimiter i32) (param $quote i32) (param $escaper i32) (param $width i32) (result i32)
    (local $cell i32) (local $last i32) (local $end i32) (local $rows i32) (local $start i32) (local $byte i32)
    (call $indexCells (local.get $length) (local.get $delimiter) (local.get $quote) (local.get $escaper) (i32.const 0))
    (local.set $end (i32.add (i32.shl (i32.const 2)) (local.tee $cell (global.get $index))))
    (local.set $start (global.get $text))
    (block $done
      (loop $eachRow
        (local.set $last (i32.add (local.get $cell) (i32.shl (i32.sub (local.get $width) (i32.const 1)) (i32.const 2))))
        (br_if $done (i32.ge_u (local.get $last) (local.get $end)))
        (local.set $byte (i32.load8_u (local.get $start)))
        (if (i32.or (i32.le_u (local.get $byte) (i32.const 32)) (i32.eq (local.get $byte) (local.get $delimiter)))
          (then
            (br_if $done (i32.eq (i32.load (local.get $last)) (local.get $start)))
            (local.set $byte (i32.load8_u (i32.sub (i32.load (local.get $last)) (i32.const 1))))
            ;; The last byte will do as well, if it is ASCII.
            (br_if $done (i32.ge_u (i32.sub (local.get $byte) (i32.const 33)) (i32.const 95)))
            (br_if $done (i32.eq (local.get $byte) (local.get $delimiter)))))
        (loop $cells
          (local.set $start (i32.load (local.get $cell)))
          (br_if $done (i32.ne
            (i32.eq (i32.load8_u (local.get $start)) (i32.const 10))
            (i32.eq (local.get $cell) (local.get $last))))
          (br_if $cells (i32.le_u (local.tee $cell (i32.add (local.get $cell) (i32.const 4))) (local.get $last))))
        (local.set $start (i32.add (local.get $start) (i32.const 1)))
        (local.set $rows (i32.add (local.get $rows) (i32.const 1)))
        (br $eachRow)))
    (local.get $rows))

  ;; Writes where a column's cell starts and ends in each of the rows found, inside any quotes. There is a row at least.
  (func (export "findCells") (param $rows i32) (param $width i32) (param $column i32) (param $bounds i32)
    (local $cell i32) (local $start i32) (local $end i32) (local $isQuoted i32) (local $isCrLf i32)
    (local.set $cell (i32.add (global.get $index) (i32.shl (i32.sub (local.get $column) (i32.const 1)) (i32.const 2))))
    (loop $eachRow
      (local.set $start (i32.add (i32.load (local.get $cell)) (i32.const 1)))
      (local.set $end (i32.load offset=4 (local.get $cell)))
      (local.set $isCrLf (i32.eq (i32.load8_u (i32.sub (local.get $end) (i32.const 1))) (i32.const 13)))
      (local.set $isQuoted (i32.eq (i32.load8_u (local.get $start)) (global.get $quote)))
      (i32.store (local.get $bounds) (i32.add (local.get $start) (local.get $isQuoted)))
      (i32.store offset=4 (local.get $bounds) (i32.sub (local.get $end) (i32.add (local.get $isCrLf) (local.get $isQuoted))))
      (local.set $cell (i32.add (local.get $cell) (i32.shl (local.get $width) (i32.const 2))))
      (local.set $bounds (i32.add (local.get $bounds) (i32.const 8)))
      (br_if $eachRow (local.tee $rows (i32.sub (local.get $rows) (i32.const 1))))))

  ;; Writes each cell's number, or NaN unless it is up to 15 digits, perhaps with a minus and a `mark` between two.
  ;; Those and a power of ten are both exact, so their quotient is rounded correctly.
  (func (export "readNumbers") (param $rows i32) (param $bounds i32) (param $mark i32) (param $out i32)
    (local $end i32) (local $length i32) (local $isNegative i32) (local $point i32) (local $hasPoint i32)
    (local $bytes v128) (local $digits v128) (local $isOwn v128) (local $lanes v128) (local $marks v128)
    (local.set $lanes (v128.const i8x16 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15))
    (local.set $marks (i8x16.splat (local.get $mark)))
    (loop $eachRow
      (local.set $end (i32.load offset=4 (local.get $bounds)))
      (local.set $isNegative (i32.eq (i32.load8_u (i32.load (local.get $bounds))) (i32.const 45)))
      (local.set $length (i32.sub (i32.sub (local.get $end) (i32.load (local.get $bounds))) (local.get $isNegative)))
      ;; The last digit is in the last lane, and lanes before the first are 0.
      (local.set $bytes (v128.load (i32.sub (local.get $end) (i32.const 16))))
      (local.set $isOwn (i8x16.gt_s (local.get $lanes) (i8x16.splat (i32.sub (i32.const 15) (local.get $length)))))
      (local.set $digits (v128.and (i8x16.sub (local.get $bytes) (i8x16.splat (i32.const 48))) (local.get $isOwn)))
      ;; The lane of the last mark, or -1. The digits before it move up, over it.
      (i32.clz (i8x16.bitmask (v128.and (i8x16.eq (local.get $bytes) (local.get $marks)) (local.get $isOwn))))
      (local.set $point (i32.add (i32.xor (i32.const -1)) (i32.const 32)))
      (local.set $hasPoint (i32.ge_s (local.get $point) (i32.const 0)))
      (local.set $digits (i8x16.swizzle
        (local.get $digits)
        (i8x16.add (local.get $lanes) (i8x16.le_s (local.get $lanes) (i8x16.splat (local.get $point))))))
      (f64.store (local.get $out)
        (if (result f64)
          (i32.and
            (i32.and
              (i8x16.all_true (i8x16.le_u (local.get $digits) (i8x16.splat (i32.const 9))))
              (i32.lt_u (i32.sub (i32.sub (local.get $length) (local.get $hasPoint)) (i32.const 1)) (i32.const 15)))
            (i32.and
              (i32.ne (local.get $point) (i32.const 15))
              (i32.ne (local.get $point) (i32.sub (i32.const 16) (local.get $length)))))
          (then
            ;; Pairs of digits, then fours, then eights.
            (i16x8.shr_u (i16x8.mul (local.get $digits) (i16x8.splat (i32.const 0x0a01))) (i32.const 8))
            (local.set $digits (i32x4.dot_i16x8_s (v128.const i16x8 100 1 100 1 100 1 100 1)))
            (i16x8.narrow_i32x4_s (local.get $digits) (local.get $digits))
            (local.set $digits (i32x4.dot_i16x8_s (v128.const i16x8 10000 1 10000 1 0 0 0 0)))
            (f64.mul (f64.convert_i32_s (i32x4.extract_lane 0 (local.get $digits))) (f64.const 1e8))
            (f64.add (f64.convert_i32_s (i32x4.extract_lane 1 (local.get $digits))))
            (f64.div (f64.load (i32.shl (i32.and (i32.sub (i32.const 15) (local.get $point)) (i32.const 15)) (i32.const 3))))
            (f64.mul (f64.convert_i32_s (i32.sub (i32.const 1) (i32.shl (local.get $isNegative) (i32.const 1))))))
          (else (f64.const nan))))
      (local.set $bounds (i32.add (local.get $bounds) (i32.const 8)))
      (local.set $out (i32.add (local.get $out) (i32.const 8)))
      (br_if $eachRow (local.tee $rows (i32.sub (local.get $rows) (i32.const 1))))))

  ;; Writes a number from 1 up for each cell, which is the same for the same bytes. It writes 0 for a cell that is
  ;; over 32 bytes long or finds no room, and returns how many those are.
  ;; A table starts as zeros: 65,536 slots of 2 bytes, then 16,384 entries of 32, of which the first counts the others.
  (func (export "lookUp") (param $rows i32) (param $bounds i32) (param $table i32) (param $out i32) (result i32)
    (local $start i32) (local $length i32) (local $slot i32) (local $id i32) (local $entry i32) (local $entries i32)
    (local $probes i32) (local $misses i32)
    (local $head v128) (local $tail v128) (local $lengths v128) (local $lanes v128) (local $padding v128)
    (local.set $lanes (v128.const i8x16 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15))
    ;; No cell holds an LF.
    (local.set $padding (i8x16.splat (i32.const 10)))
    (local.set $entries (i32.add (local.get $table) (i32.const 131072)))
    (loop $eachRow
      (local.set $start (i32.load (local.get $bounds)))
      (local.set $length (i32.sub (i32.load offset=4 (local.get $bounds)) (local.get $start)))
      (block $found
        (block $missed
          (br_if $missed (i32.gt_u (local.get $length) (i32.const 32)))
          (local.set $lengths (i8x16.splat (local.get $length)))
          (local.set $head (v128.bitselect
            (v128.load (local.get $start))
            (local.get $padding)
            (i8x16.gt_s (local.get $lengths) (local.get $lanes))))
          (local.set $tail (v128.bitselect
            (v128.load offset=16 (local.get $start))
            (local.get $padding)
            (i8x16.gt_s (i8x16.sub (local.get $lengths) (i8x16.splat (i32.const 16))) (local.get $lanes))))
          (i64.mul (i64x2.extract_lane 0 (local.get $head)) (i64.const 0x9e3779b97f4a7c15))
          (i64.add (i64.mul (i64x2.extract_lane 1 (local.get $head)) (i64.const 0xc2b2ae3d27d4eb4f)))
          (i64.add (i64.mul (i64x2.extract_lane 0 (local.get $tail)) (i64.const 0xbf58476d1ce4e5b9)))
          (i64.add (i64.mul (i64x2.extract_lane 1 (local.get $tail)) (i64.const 0x94d049bb133111eb)))
          (i64.mul (i64.rotl (i64.const 32)) (i64.const 0x9e3779b97f4a7c15))
          (local.set $slot (i32.wrap_i64 (i64.shr_u (i64.const 48))))
          (local.set $probes (i32.const 8))
          (loop $slots
            (local.set $entry (i32.add (local.get $table) (i32.shl (local.get $slot) (i32.const 1))))
            (if (i32.eqz (local.tee $id (i32.load16_u (local.get $entry))))
              (then
                (local.set $id (i32.add (i32.load (local.get $entries)) (i32.const 1)))
                (br_if $missed (i32.eq (local.get $id) (i32.const 16384)))
                (i32.store (local.get $entries) (local.get $id))
                (i32.store16 (local.get $entry) (local.get $id))
                (local.set $entry (i32.add (local.get $entries) (i32.shl (local.get $id) (i32.const 5))))
                (v128.store (local.get $entry) (local.get $head))
                (v128.store offset=16 (local.get $entry) (local.get $tail))
                (br $found)))
            (local.set $entry (i32.add (local.get $entries) (i32.shl (local.get $id) (i32.const 5))))
            (br_if $found (i32.eqz (v128.any_true (v128.or
              (v128.xor (v128.load (local.get $entry)) (local.get $head))
              (v128.xor (v128.load offset=16 (local.get $entry)) (local.get $tail))))))
            (local.set $slot (i32.and (i32.add (local.get $slot) (i32.const 1)) (i32.const 65535)))
            (br_if $slots (local.tee $probes (i32.sub (local.get $probes) (i32.const 1))))))
        (local.set $id (i32.const 0))
        (local.set $misses (i32.add (local.get $misses) (i32.const 1))))
      (i32.store (local.get $out) (local.get $id))
      (local.set $bounds (i32.add (local.get $bounds) (i32.const 8)))
      (local.set $out (i32.add (local.get $out) (i32.const 4)))
      (br_if $eachRow (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))
    (local.get $misses)))
