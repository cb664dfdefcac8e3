import type { components } from "./schema";

type Schemas = components["schemas"];

export type AdapterInfo = Schemas["AdapterInfo"];
export type Appended = Schemas["Appended"];
export type BusList = Schemas["BusList"];
export type BusStatus = Schemas["BusStatus"];
export type ColumnInfo = Schemas["ColumnInfo"];
export type Comparison = Schemas["Comparison"];
export type Completion = Schemas["Completion"];
export type CompletionList = Schemas["CompletionList"];
export type ComponentStatus = Schemas["ComponentStatus"];
export type Counterpart = Schemas["Counterpart"];
export type DaemonHost = Schemas["DaemonHost"];
export type Daemons = Schemas["Daemons"];
export type DataLoss = Schemas["DataLoss"];
export type Dataflow = Schemas["Dataflow"];
export type FeedFrame = Schemas["FeedFrame"];
export type FeedParams = Schemas["FeedParams"];
export type FieldNode = Schemas["FieldNode"];
export type JetStreamList = Schemas["JetStreamList"];
export type JetStreamStream = Schemas["JetStreamStream"];
export type Listener = Schemas["Listener"];
export type LiveFrame = Schemas["LiveFrame"];
export type LiveParams = Schemas["LiveParams"];
export type LiveRow = Schemas["LiveRow"];
export type MarkRow = Schemas["MarkRow"];
export type Me = Schemas["Me"];
export type MessageDetail = Schemas["MessageDetail"];
export type MessageList = Schemas["MessageList"];
export type MessageRow = Schemas["MessageRow"];
export type Problem = Schemas["Problem"];
export type Proposal = Schemas["Proposal"];
export type ProposedColumn = Schemas["ProposedColumn"];
export type QueryCheck = Schemas["QueryCheck"];
export type QueryInfo = Schemas["QueryInfo"];
export type Status = Schemas["Status"];
export type StreamInfo = Schemas["StreamInfo"];
export type SubjectSummary = Schemas["SubjectSummary"];
export type TreeFrame = Schemas["TreeFrame"];
export type TreeMore = Schemas["TreeMore"];
export type TreeParams = Schemas["TreeParams"];
export type TreeRow = Schemas["TreeRow"];
export type WorkerStatus = Schemas["WorkerStatus"];

/** What each topic of the socket takes and sends. */
export interface Topics {
  status: { params: Record<string, never>; frame: Status };
  buses: { params: Record<string, never>; frame: BusList };
  subjects: { params: TreeParams; frame: TreeFrame };
  messages: { params: FeedParams; frame: FeedFrame };
  dataflow: { params: Record<string, never>; frame: Dataflow };
  query: { params: LiveParams; frame: LiveFrame };
}
