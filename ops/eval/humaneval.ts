// Turns problems of OpenAI's HumanEval (Chen et al., arXiv 2107.03374) into tasks. The data is not part of the project.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { z } from 'zod'
import { Refusal } from '../../server/protocol/errors.ts'
import type { TaskFile } from './tasks.ts'

const Problem = z.object({ task_id: z.string(), prompt: z.string(), entry_point: z.string(), test: z.string() })
type Problem = z.infer<typeof Problem>

/** The docstring's `>>>` examples of the function. One that shows no result expects None, as in doctest. */
export function examplesOf({ prompt, entry_point: name }: Problem): { call: string; result: string }[] {
  return [...prompt.matchAll(/^ *>>> (.*)\n(?! *(?:>>>|"""|''')) *(.*)|^ *>>> (.*)/gm)]
    .map(([, call, result, alone]) => {
      const code = (call ?? alone!).replace(/\s+#[^'"]*$/, '').trim()
      return { call: code, result: result?.trim() || (code.includes(' == ') ? 'True' : 'None') }
    })
    .filter(({ call }) => call.includes(`${name}(`))
}

function testFile(tests: [name: string, body: string][], preamble = ''): string {
  const methods = tests.map(([name, body]) => `    def test_${name}(self):\n        ${body}\n`)
  return `import unittest\n\nfrom solution import *\n${preamble}\n\nclass SolutionTest(unittest.TestCase):\n${methods.join('\n')}`
}

function filesOf(problem: Problem): Record<string, string> {
  const { prompt, entry_point: name, test } = problem
  const examples = examplesOf(problem).map(({ call, result }, index): [string, string] => [
    `example_${index + 1}`,
    `self.assertEqual(${call}, ${result})`,
  ])
  const task: TaskFile = {
    request: `Implement ${name} in solution.py, as its docstring describes.`,
    testCommand: examples.length > 0 ? 'python3 -m unittest' : '',
    hiddenTestCommand: 'timeout 60 python3 -m unittest hidden_test',
    answerFile: 'solution.py',
  }
  return {
    'task.json': `${JSON.stringify(task, null, 2)}\n`,
    'repo/solution.py': `${prompt.trim()}\n    raise NotImplementedError\n`,
    ...(examples.length > 0 && { 'repo/test_solution.py': testFile(examples) }),
    'hidden/hidden_test.py': testFile([['hidden', `check(${name})`]], `\n${test}`),
  }
}

export function writeHumanEval(file: string, folder: string, count: number): number {
  if (!existsSync(file)) throw new Refusal('bad_input', `There is no file ${file}.`)
  const lines = readFileSync(file, 'utf8').trim().split('\n').slice(0, count)
  const problems = lines.map((line, index) => {
    try {
      return Problem.parse(JSON.parse(line))
    } catch {
      const fields = Object.keys(Problem.shape).join(', ')
      throw new Refusal('bad_input', `${file} line ${index + 1} is no problem: it must be JSON with ${fields}.`)
    }
  })
  for (const problem of problems)
    for (const [name, text] of Object.entries(filesOf(problem))) {
      const path = join(folder, problem.task_id.toLowerCase().replace(/\W+/g, '-'), name)
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, text)
    }
  return problems.length
}
