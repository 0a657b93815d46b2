package cloud

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go"
)

// ecrHost has the region as its group.
var ecrHost = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com|amazonaws\.com\.cn|amazonaws\.eu|on\.aws)$`)

func logInToECR(ctx context.Context, host string, _ *http.Client) (Login, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(ecrHost.FindStringSubmatch(host)[1]))
	if err != nil {
		return Login{}, err
	}
	reply, err := ecr.NewFromConfig(settings).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	response, hasAnswered := errors.AsType[*awshttp.ResponseError](err)
	if fault, ok := errors.AsType[smithy.APIError](err); ok && hasAnswered {
		return Login{}, refused(response.HTTPStatusCode(), fault.ErrorCode())
	}
	if err != nil {
		return Login{}, err
	}
	if len(reply.AuthorizationData) == 0 {
		return Login{}, errors.New("ECR gave no token")
	}
	granted := reply.AuthorizationData[0]
	pair, err := base64.StdEncoding.DecodeString(aws.ToString(granted.AuthorizationToken))
	username, password, _ := strings.Cut(string(pair), ":")
	return Login{Username: username, Password: password, expires: aws.ToTime(granted.ExpiresAt)}, err
}
