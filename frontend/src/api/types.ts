import type { components, paths } from "./schema";

type Schemas = components["schemas"];

export type AdapterInfo = Schemas["AdapterInfo"];
export type Appended = Schemas["Appended"];
export type AssetInfo = Schemas["AssetInfo"];
export type BusList = Schemas["BusList"];
export type BusStatus = Schemas["BusStatus"];
export type Chart = Schemas["Chart"];
export type ChartLine = Schemas["ChartLine"];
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
export type DraftMeasurement = Schemas["DraftMeasurement"];
export type FeedFrame = Schemas["FeedFrame"];
export type FeedParams = Schemas["FeedParams"];
export type FieldNode = Schemas["FieldNode"];
export type FunctionInfo = Schemas["FunctionInfo"];
export type FunctionList = Schemas["FunctionList"];
export type HierarchyInfo = Schemas["HierarchyInfo"];
export type JetStreamList = Schemas["JetStreamList"];
export type JetStreamStream = Schemas["JetStreamStream"];
export type Listener = Schemas["Listener"];
export type LiveFrame = Schemas["LiveFrame"];
export type LiveParams = Schemas["LiveParams"];
export type LiveRow = Schemas["LiveRow"];
export type MakeMetrics = Schemas["MakeMetrics"];
export type MarkRow = Schemas["MarkRow"];
export type Me = Schemas["Me"];
export type MeasurementInfo = Schemas["MeasurementInfo"];
export type MessageDetail = Schemas["MessageDetail"];
export type MessageList = Schemas["MessageList"];
export type MessageRow = Schemas["MessageRow"];
export type NodeInfo = Schemas["NodeInfo"];
export type Problem = Schemas["Problem"];
export type Proposal = Schemas["Proposal"];
export type ProposedColumn = Schemas["ProposedColumn"];
export type QueryCheck = Schemas["QueryCheck"];
export type QueryInfo = Schemas["QueryInfo"];
export type SchemaInfo = Schemas["SchemaInfo"];
export type SchemaList = Schemas["SchemaList"];
export type SetAsideInfo = Schemas["SetAsideInfo"];
export type Status = Schemas["Status"];
export type StreamInfo = Schemas["StreamInfo"];
export type SubjectSummary = Schemas["SubjectSummary"];
export type TreeFrame = Schemas["TreeFrame"];
export type TreeMore = Schemas["TreeMore"];
export type TreeParams = Schemas["TreeParams"];
export type TreeRow = Schemas["TreeRow"];
export type View = Schemas["View"];
export type ViewRow = Schemas["ViewRow"];
export type WatchInfo = Schemas["WatchInfo"];
export type WatchList = Schemas["WatchList"];
export type WorkerStatus = Schemas["WorkerStatus"];

export type ViewParams = paths["/api/v1/metrics/view"]["get"]["parameters"]["query"];

/** What each topic of the socket takes and sends. */
export interface Topics {
  status: { params: Record<string, never>; frame: Status };
  buses: { params: Record<string, never>; frame: BusList };
  subjects: { params: TreeParams; frame: TreeFrame };
  messages: { params: FeedParams; frame: FeedFrame };
  dataflow: { params: Record<string, never>; frame: Dataflow };
  query: { params: LiveParams; frame: LiveFrame };
  metric_schemas: { params: Record<string, never>; frame: SchemaList };
  metrics: { params: ViewParams; frame: View };
}
