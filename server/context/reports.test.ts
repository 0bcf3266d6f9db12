import { expect, test } from 'vitest'
import { createContextReports } from './reports.ts'
import { contextOf } from './usage.ts'

test('reports that overlap read each event once, and equal one made from the whole log', async () => {
  const events = []
  let read = 0
  const reportOn = createContextReports({
    async readAll(_, after) {
      read += events.length - after
      return events.slice(after)
    },
  })
  const size = { windowTokens: 8_000, replyTokens: 500, systemTokens: 100, toolTokens: 200, countedTokens: 400 }
  for (const lane of ['main', 'ask', 'main']) {
    const data = { text: `Reply ${events.length}.`, calls: 0, model: 'm', usage: { promptTokens: 500 }, size }
    events.push({ seq: events.length + 1, type: 'model.replied', lane, actor: { id: 'agent' }, data })
    const wanted = contextOf([...events])
    expect(wanted[0].lane).toBe(lane)
    expect(await Promise.all([reportOn('s'), reportOn('s')])).toEqual([wanted, wanted])
  }
  expect(read).toBe(events.length)
})
