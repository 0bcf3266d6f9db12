import { expect, test } from 'vitest'
import { judge } from './judge.ts'

function sound() {
  const log = [
    ['message.posted', { text: 'Task 0' }],
    ['tool.requested', { callId: 'c', arguments: { command: 'echo mark-1' } }],
    ['tool.started', { callId: 'c' }],
    ['tool.finished', { callId: 'c', success: true }],
    ['run.finished', { outcome: 'unverified' }],
  ].map(([type, data], index) => ({ seq: index + 1, type, data, run: 1, at: new Date(index * 10).toISOString() }))
  const story = {
    acknowledged: [{ text: 'Task 0', seq: 1 }],
    seen: structuredClone(log),
    log,
    status: 'idle',
    notes: 'mark-1\n',
  }
  return { stories: [story], listed: 1, executions: [{ mark: 'mark-1', at: 25 }], takeoversMs: [12_000] }
}

const failing = (evidence) =>
  Object.entries(judge(evidence)).flatMap(([kind, faults]) => (faults.length > 0 ? kind : []))
const again = (story, index) => [story.log, story.seen].forEach((list) => list.push({ ...story.log[index], seq: 6 }))

test('sound evidence passes', () => expect(failing(sound())).toEqual([]))

test.each([
  ['lost', 'an acknowledged message', (story) => story.acknowledged.push({ text: 'More', seq: 6 })],
  ['lost', 'an event that was seen', (story) => story.seen.push({ ...story.log[4], seq: 6 })],
  ['lost', 'an event that a viewer missed', (story) => story.seen.splice(1, 1)],
  ['lost', "a command's change", (story) => (story.notes = '')],
  ['doubled', 'a message', (story) => again(story, 0)],
  ['doubled', 'a result', (story) => again(story, 3)],
  ['doubled', 'a frame', (story) => story.seen.push(story.seen[4])],
  ['doubled', 'a session', (_, evidence) => evidence.listed++],
  ['ranTwice', 'a command', (_, { executions }) => executions.push(executions[0])],
  ['ranUnheld', 'a command after its end', (_, { executions }) => (executions[0].at = 35)],
  ['ranUnheld', 'a command that is not in the log', (_, { executions }) => executions.push({ mark: 'mark-2', at: 0 })],
  ['stuck', 'a run that goes on', (story) => (story.status = 'running')],
  ['stuck', 'a failed run', (story) => [story.log, story.seen].forEach((list) => (list[4].data.outcome = 'failed'))],
  ['late', 'a takeover', (_, { takeoversMs }) => takeoversMs.push(30_001)],
])('%s: %s', (kind, _, spoil) => {
  const evidence = sound()
  spoil(evidence.stories[0], evidence)
  expect(failing(evidence)).toEqual([kind])
})
