// `npm run eval`: see docs/evaluation.md.
import { resolve } from 'node:path'
import { Command, InvalidArgumentError } from 'commander'
import { loadConfig } from '../../server/config/load.ts'
import { Refusal } from '../../server/protocol/errors.ts'
import { RIVALS } from '../rivals.ts'
import type { Limits } from './budget.ts'
import { type Contestant, CONTESTANTS } from './contestants.ts'
import { evaluate } from './evaluate.ts'
import { writeHumanEval } from './humaneval.ts'
import { summarize } from './report.ts'
import { readTasks } from './tasks.ts'

interface Options extends Limits {
  with: Contestant[]
  model?: string
  atOnce: number
  out: string
  hosted?: boolean
  rivals?: string
  endpoint?: string
}

function countUpTo(max: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from 1 to ${max}.`)
  }
}

function contestantsIn(text: string): Contestant[] {
  const names = [...new Set(text.split(',').map((name) => name.trim()))] as Contestant[]
  if (names.every((name) => CONTESTANTS.includes(name))) return names
  throw new InvalidArgumentError(`Give any of ${CONTESTANTS.join(', ')}, separated by commas.`)
}

/** npm runs a script in the project's root, but paths are meant from where it was called. */
const given = (path: string): string => resolve(process.env.INIT_CWD ?? '', path)

async function run(folder: string, options: Options): Promise<void> {
  const { with: contestants, requests, outputTokens, minutes, atOnce, out, endpoint, hosted = false } = options
  const tasks = readTasks(folder)
  const rivals = options.rivals && endpoint ? { installed: options.rivals, endpoint } : undefined
  if (!rivals && RIVALS.some((rival) => contestants.includes(rival)))
    throw new Refusal('bad_input', 'pi and opencode need --rivals and --endpoint. See docs/evaluation.md.')
  const unfit = contestants.includes('bare') && tasks.find((task) => !task.answerFile)
  if (unfit) throw new Refusal('bad_input', `The bare model needs an answerFile, and ${unfit.name} names none.`)

  const config = loadConfig({ THREADSMITH_MODEL: options.model })
  const limits = { requests, outputTokens, minutes }
  const onProgress = console.error
  const results = await evaluate(config, { tasks, contestants, limits, atOnce, out, rivals, hosted, onProgress })
  console.table(summarize(results))
  console.log(`Costs are means for one task. Each attempt's log is in ${out}.`)
  const broken = tasks.length * contestants.length - results.length
  if (broken > 0)
    throw new Refusal('unavailable', `${broken} attempts broke off. Run the command again to repeat them.`)
}

const program = new Command('npm run eval --').enablePositionalOptions()
program
  .description('Run a folder of tasks on the configured model, and judge the results by hidden tests')
  .argument('<tasks>', 'the folder of tasks', given)
  .option('--with <names>', `who attempts them: ${CONTESTANTS.join(', ')}`, contestantsIn, ['act', 'plan'])
  .option('--model <name>', 'in place of THREADSMITH_MODEL')
  .option('--hosted', 'let the tasks go to a hosted model')
  .option('--requests <count>', 'requests to the model in one attempt', countUpTo(100_000), 100)
  .option('--output-tokens <count>', 'tokens that the model may write in one attempt', countUpTo(10_000_000), 50_000)
  .option('--minutes <count>', 'time for one attempt', countUpTo(1_440), 30)
  .option('--at-once <count>', 'attempts under way together', countUpTo(100), 1)
  .option(
    '--out <folder>',
    'where results are stored; attempts found there are not repeated',
    given,
    given('eval-results'),
  )
  .option('--rivals <folder>', 'where pi and opencode are installed', given)
  .option('--endpoint <url>', "for the rivals: the same model server's OpenAI address, ending in /v1")
  .action(run)
program
  .command('humaneval')
  .description("Make tasks of the first problems in a file of HumanEval's format")
  .argument('<file>', 'one problem a line', given)
  .argument('<tasks>', 'the folder to write', given)
  .option('--count <count>', 'how many', countUpTo(1_000), 20)
  .action((file: string, tasks: string, { count }: { count: number }) =>
    console.log(`Wrote ${writeHumanEval(file, tasks, count)} tasks to ${tasks}.`),
  )

await program.parseAsync().catch((error: unknown) => {
  console.error(error instanceof Refusal ? error.message : error)
  process.exitCode = 1
})
