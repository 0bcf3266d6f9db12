import { expect, onTestFinished, test, vi } from 'vitest'
import { createWorkbenches } from './workbench.ts'

test('no idle timer runs during a job, also after one that released its own sandboxes', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const benches = createWorkbenches({})
  await benches.hold('one', () => benches.release('one'))
  expect(vi.getTimerCount()).toBe(1)
  expect(await benches.hold('one', async () => vi.getTimerCount())).toBe(0)
})
