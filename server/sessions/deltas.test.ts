import fc from 'fast-check'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { DELTA_MS, joinDeltas } from './deltas.ts'

beforeAll(() => void vi.useFakeTimers())
afterAll(() => void vi.useRealTimers())

const said = (lane, text, channel = 'text') => ({ type: 'model.delta', lane, data: { channel, text } })

/** A lane's frames, letter by letter, so that it does not show where they were cut. */
const spelt = (frames, lane) =>
  frames
    .filter((frame) => frame.lane === lane)
    .flatMap(({ type, data: { text = ' ', ...rest } }) => [...text].map((letter) => [type, letter, rest]))

test('joined deltas say what the single ones did, in order, and none waits longer than the interval', () => {
  const [lane, text] = [fc.constantFrom('a', 'b'), fc.string({ minLength: 1 })]
  const frame = fc.oneof(
    fc.tuple(lane, text, fc.constantFrom('text', 'thinking')).map((parts) => said(...parts)),
    fc.record({ type: fc.constant('tool.delta'), lane, data: fc.record({ callId: fc.constantFrom('1', '2'), text }) }),
    fc.record({ type: fc.constant('model.restarted'), lane, data: fc.constant({}) }),
  )
  const property = fc.property(
    fc.array(fc.tuple(frame, fc.nat(150)), { size: 'medium' }),
    fc.boolean(),
    (steps, flushes) => {
      const sent = []
      const deltas = joinDeltas((transient) => sent.push(transient))
      for (const [transient, pause] of steps) {
        deltas.send(transient)
        vi.advanceTimersByTime(pause)
      }
      if (flushes) deltas.flush()
      else vi.advanceTimersByTime(DELTA_MS)
      const given = steps.map(([transient]) => transient)
      for (const name of ['a', 'b']) expect(spelt(sent, name)).toEqual(spelt(given, name))
    },
  )
  fc.assert(property, { seed: 11 })
})

test('the first delta goes at once, and a flood in frames that fit a notification', () => {
  const sent = []
  const deltas = joinDeltas(({ data }) => sent.push(data.text.length))
  for (let n = 0; n < 16; n++) deltas.send(said('a', 'x'.repeat(100)))
  expect(sent).toEqual([100])
  vi.advanceTimersByTime(DELTA_MS)
  expect(sent).toEqual([100, 1_000, 500])
})
