import { DrizzleQueryError } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { explain, isDatabaseError } from './trouble.ts'

const failed = (code) => new DrizzleQueryError('insert', ['a parameter'], Object.assign(new Error('Why.'), { code }))

test.each(['57P01', '53100', '40P01', '40001', '23505', 'ECONNRESET'])('a run is taken up again after %s', (code) => {
  expect(isDatabaseError(failed(code))).toBe(true)
})

test.each(['22021', '23502', '42703', '54000'])('%s would only come again, and ends a run with its cause', (code) => {
  expect(isDatabaseError(failed(code))).toBe(false)
  expect(explain(failed(code), '/home')).toBe('Why.')
})
