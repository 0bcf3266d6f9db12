import { expect, test } from 'vitest'
import { judge } from './judge.ts'
import { storm } from './storm.ts'

test('runs outlive a killed worker and a frozen one that wakes, with nothing lost, doubled or stuck', async () => {
  const evidence = await storm({ runs: 12, faults: [{ kill: 2, freeze: 1 }] })
  expect(Object.values(judge(evidence)).flat()).toEqual([])
  expect(evidence.stories).toHaveLength(12)
  // Sooner than a heartbeat can lapse, it would have been no takeover.
  expect(evidence.takeoversMs.filter((ms) => ms > 5_000).length).toBeGreaterThanOrEqual(2)
})
