import fc from 'fast-check'
import { expect, test } from 'vitest'
import { MAX_REPEATED_CHARS, repeatedAtEnd } from './loop.ts'

function slowly(text) {
  for (let period = 1; period < text.length; period++) {
    let length = 0
    while (period + length < text.length && text.at(-1 - length) === text.at(-1 - length - period)) length++
    if (length > MAX_REPEATED_CHARS && length > period) return length
  }
  return 0
}

test('it agrees with a plain search on texts that repeat, nearly repeat, or stop repeating', () => {
  const letters = (maxLength) => fc.string({ unit: fc.constantFrom('a', 'b'), maxLength, size: 'max' })
  const found = new Set()
  fc.assert(
    fc.property(letters(50), letters(900), fc.nat(3_000), letters(2), (head, unit, size, tail) => {
      const text = head + ''.padEnd(size, unit) + tail
      found.add(repeatedAtEnd(text) > 0)
      expect(repeatedAtEnd(text)).toBe(slowly(text))
    }),
    { seed: 7, numRuns: 200 },
  )
  expect(found.size).toBe(2)
})

test('a long passage may come twice, and rows may differ by a number alone', () => {
  const rows = Array.from({ length: 60 }, (_, index) => `assert.equal(twice(${index}), ${index * 2})\n`).join('')
  expect([rows, rows + rows, `${rows + rows}as`].map(repeatedAtEnd)).toEqual([0, 0, rows.length + 2])
})
