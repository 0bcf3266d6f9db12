import { describeTools, renderStep, stepSchema } from './schema-protocol.ts'
import {
  GATEWAY_TOOL,
  type JsonSchema,
  type Prompt,
  type PromptMessage,
  type ToolCall,
  type ToolProtocol,
  type ToolSpec,
} from './types.ts'

export interface RenderedMessage {
  role: 'system' | 'user' | 'assistant' | 'tool'
  content: string
  thinking?: string
  tool_calls?: { function: ToolCall }[]
  tool_name?: string
}

export interface RenderedPrompt {
  messages: RenderedMessage[]
  tools?: { type: 'function'; function: ToolSpec }[]
  format?: JsonSchema
}

export function offersTools(prompt: Prompt): boolean {
  return prompt.tools.length > 0 && !prompt.output
}

/** Each message is rendered without a look at the others, so a longer history keeps the cached prefix. */
export function renderPrompt(prompt: Prompt, protocol: ToolProtocol): RenderedPrompt {
  const described = protocol === 'schema' && offersTools(prompt)
  const system = described ? `${prompt.system}\n\n${describeTools(prompt.tools)}` : prompt.system
  const messages = prompt.messages.map((message) => renderOnce(message, prompt, protocol))
  if (system) messages.unshift({ role: 'system', content: system })

  if (prompt.output) return { messages, format: prompt.output }
  if (described) return { messages, format: stepSchema(prompt) }
  if (!offersTools(prompt)) return { messages }
  const tools = prompt.tools.map(({ name, description, parameters }) => ({ name, description, parameters }))
  return { messages, tools: tools.map((tool) => ({ type: 'function', function: tool })) }
}

type Setting = Pick<Prompt, 'tools' | 'moreTools' | 'output'> & { protocol: ToolProtocol }

const renderings = new WeakMap<PromptMessage, Setting & { rendered: RenderedMessage }>()

/** A history is sent again at every step, with the same tools. */
function renderOnce(message: PromptMessage, prompt: Prompt, protocol: ToolProtocol): RenderedMessage {
  const { tools, moreTools, output } = prompt
  const known = renderings.get(message)
  if (known?.protocol === protocol && known.tools === tools && known.moreTools === moreTools && known.output === output)
    return known.rendered
  const rendered = (protocol === 'schema' ? renderAsSchema : renderAsNative)(message, prompt)
  renderings.set(message, { protocol, tools, moreTools, output, rendered })
  return rendered
}

function renderAsNative(message: PromptMessage, prompt: Prompt): RenderedMessage {
  if (message.role === 'user') return { role: 'user', content: message.text }
  if (message.role === 'tool') {
    const name = needsGateway(message.name, prompt) ? GATEWAY_TOOL : message.name
    return { role: 'tool', content: message.text, tool_name: name }
  }
  const rendered: RenderedMessage = { role: 'assistant', content: message.text }
  if (message.thinking) rendered.thinking = message.thinking
  if (message.calls.length > 0) rendered.tool_calls = message.calls.map((call) => ({ function: declare(call, prompt) }))
  return rendered
}

function renderAsSchema(message: PromptMessage, prompt: Prompt): RenderedMessage {
  if (message.role === 'user') return { role: 'user', content: message.text }
  // A template that knows no tools drops messages with the tool role.
  if (message.role === 'tool') return { role: 'user', content: `Result of ${message.name}:\n${message.text}` }
  if (message.calls.length === 0 && !offersTools(prompt)) return { role: 'assistant', content: message.text }
  const calls = message.calls.map((call) => declare(call, prompt))
  return { role: 'assistant', content: renderStep({ ...message, calls }) }
}

function needsGateway(name: string, { tools }: Prompt): boolean {
  return tools.some((tool) => tool.name === GATEWAY_TOOL) && !tools.some((tool) => tool.name === name)
}

/** The call as the model should write it, since it imitates its history. */
function declare(call: ToolCall, prompt: Prompt): ToolCall {
  const spec = [...prompt.tools, ...prompt.moreTools].find((tool) => tool.name === call.name)
  const ordered = { name: call.name, arguments: inSchemaOrder(call.arguments, spec) }
  return needsGateway(call.name, prompt) ? { name: GATEWAY_TOOL, arguments: ordered } : ordered
}

/** Storage may reorder keys. This is the order that a grammar enforces: required ones first. */
function inSchemaOrder(values: Record<string, unknown>, spec: ToolSpec | undefined): Record<string, unknown> {
  const { properties = {}, required = [] } = (spec?.parameters ?? {}) as { properties?: object; required?: string[] }
  const known = Object.keys(properties)
  const keys = new Set([...known.filter((key) => required.includes(key)), ...known, ...Object.keys(values).sort()])
  return Object.fromEntries([...keys].filter((key) => Object.hasOwn(values, key)).map((key) => [key, values[key]]))
}
