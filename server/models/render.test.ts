import fc from 'fast-check'
import { expect, test } from 'vitest'
import { sampleRequest } from '../../ops/testing/model-fixtures.ts'
import { createDeltaStream, interpret } from './interpret.ts'
import { renderPrompt } from './render.ts'

const SEEDED = { seed: 7, numRuns: 200 }
const anyText = fc
  .string({ unit: 'grapheme', maxLength: 20 })
  .chain((text) => fc.constantFrom(text, `"\\\n ${text},\n`))
const history = [
  { role: 'user', text: 'Go.' },
  { role: 'assistant', text: 'Look.', thinking: 'Hm.', calls: [{ name: 'git_log', arguments: { max_count: 2 } }] },
  { role: 'tool', name: 'git_log', text: 'abc Start' },
  { role: 'assistant', text: 'One commit.', calls: [] },
]
const raw = (content, cutOff = false) => ({ content, cutOff, thinking: '', nativeCalls: [], usage: {} })

function stream(request, content, size) {
  const seen = { text: '', thinking: '' }
  const deltas = createDeltaStream(request, 'schema', (text, channel) => (seen[channel] += text))
  for (let at = 0; at < content.length; at += size) deltas.push(content.slice(at, at + size))
  deltas.end()
  return seen
}

test('a call to an undeclared tool goes through the gateway in both protocols', () => {
  const call = { name: 'use_tool', arguments: { name: 'git_log', arguments: { max_count: 2 } } }
  expect(renderPrompt(sampleRequest({ messages: history }), 'native').messages.slice(2, 4)).toEqual([
    { role: 'assistant', content: 'Look.', thinking: 'Hm.', tool_calls: [{ function: call }] },
    { role: 'tool', tool_name: 'use_tool', content: 'abc Start' },
  ])
  expect(renderPrompt(sampleRequest({ messages: history }), 'schema').messages.slice(2)).toEqual([
    {
      role: 'assistant',
      content:
        '{"thought": "Look.", "tool": "use_tool", "arguments": {"name": "git_log", "arguments": {"max_count": 2}}}',
    },
    { role: 'user', content: 'Result of git_log:\nabc Start' },
    { role: 'assistant', content: '{"thought": "", "answer": "One commit."}' },
  ])
})

test.each(['native', 'schema'])('a %s prompt only grows at its end, whatever the order of stored keys', (protocol) => {
  const render = (messages) => renderPrompt(sampleRequest({ messages }), protocol)
  const whole = render(history)
  for (let length = 0; length < history.length; length++)
    expect(render(history.slice(0, length))).toEqual({ ...whole, messages: whole.messages.slice(0, length + 1) })
  const write = (values) =>
    render([{ role: 'assistant', text: '', calls: [{ name: 'write_file', arguments: values }] }])
  expect(JSON.stringify(write({ content: 'x', path: 'a' }))).toBe(JSON.stringify(write({ path: 'a', content: 'x' })))
})

test('the step schema gives each tool its own arguments, without bounds that break a grammar', () => {
  const { format, tools } = JSON.parse(JSON.stringify(renderPrompt(sampleRequest(), 'schema')))
  expect(tools).toBeUndefined()
  expect(format.anyOf.map((step) => step.properties.tool?.const)).toEqual([
    'read_file',
    'write_file',
    'use_tool',
    undefined,
  ])
  expect(format.anyOf[0].properties.arguments).toEqual({
    type: 'object',
    properties: { offset: { type: 'integer' }, path: { type: 'string' } },
    required: ['path'],
    additionalProperties: false,
  })
  expect(format.anyOf[2].properties.arguments.anyOf[0].properties.name).toEqual({ const: 'git_log' })
})

test('a rendered step reads back as it was, and streams its thought in chunks of any size', () => {
  fc.assert(
    fc.property(anyText, anyText, fc.integer({ min: 1, max: 9 }), (text, content, size) => {
      const calls = [{ name: 'write_file', arguments: { path: 'a.txt', content } }]
      const request = sampleRequest({ messages: [{ role: 'assistant', text, calls }] })
      const step = renderPrompt(request, 'schema').messages[1].content
      expect(interpret(raw(step), request, 'schema')).toEqual({ text, thinking: '', calls })
      expect(stream(request, step, size).text).toBe(text)
    }),
    SEEDED,
  )
})

test('a step that is cut off anywhere runs nothing and shows no JSON', () => {
  const step = '{"thought": "Write it.", "tool": "write_file", "arguments": {"path": "a", "content": "text"}}'
  for (let length = '{"thought"'.length; length < step.length; length++)
    for (const cutOff of [true, false]) {
      const reply = interpret(raw(step.slice(0, length), cutOff), sampleRequest(), 'schema')
      if (cutOff || length < step.lastIndexOf('"'))
        expect(reply).toMatchObject({ calls: [], problem: expect.any(String) })
      expect('Write it.'.startsWith(reply.text)).toBe(true)
    }
})

test.each([1, 2, 5, 100])('escapes and a leading think block survive chunks of %i', (size) => {
  const answer = '{ "thought" : "a\\u00e9\\ud83d\\ude42",\n "answer": "b\\n\\"c\\"" }'
  expect(stream(sampleRequest(), answer, size).text).toBe('aé🙂\n\nb\n"c"')
  expect(stream(sampleRequest({ tools: [] }), '\n<think>why</think>\n\n x <think>y</think>', size)).toEqual({
    thinking: 'why',
    text: 'x <think>y</think>',
  })
})

test('a history that was rendered before comes out as a new one does, whatever else has changed', () => {
  const request = { ...sampleRequest(), messages: history }
  const changes = [{}, { moreTools: [] }, { tools: [] }, { output: { type: 'object' } }]
  const turns = fc.array(fc.tuple(fc.constantFrom(...changes), fc.constantFrom('native', 'schema')))
  const property = fc.property(turns, (list) => {
    for (const [change, protocol] of list) {
      const prompt = { ...request, ...change }
      expect(renderPrompt(prompt, protocol)).toEqual(renderPrompt(structuredClone(prompt), protocol))
    }
  })
  fc.assert(property, SEEDED)
})
